{{- with .Values.extraction }}
{{- if .enabled }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $.Release.Name }}-extract
spec:
  completionMode: Indexed
  completions: {{ .shards }}
  parallelism: {{ .parallelism }}
  template:
    spec:
      {{- include "tacit.placement" $ | nindent 6 }}
      # A shard that is started again resumes.
      restartPolicy: OnFailure
      containers:
        - {{- include "tacit.container" $ | nindent 10 }}
          args:
            - extract
            - {{ printf "/work/%s" .data | quote }}
            - {{ printf "--model=%s" .model | quote }}
            - --overflow=head_tail
            - --shard=$(SHARD)/{{ .shards }}
            - {{ printf "--output=/work/%s/$(SHARD)" .stores | quote }}
          env:
            - name: SHARD
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
            {{- include "tacit.env" $ | nindent 12 }}
          volumeMounts:
            - {name: models, mountPath: /models}
            - {name: work, mountPath: /work}
      volumes:
        - {{- include "tacit.models" $ | nindent 10 }}
        - name: work
          persistentVolumeClaim: {claimName: {{ required "set extraction.claim" .claim | quote }}}
{{- end }}
{{- end }}
