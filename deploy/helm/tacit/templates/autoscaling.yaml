{{- if .Values.autoscaling.enabled }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ .Release.Name | quote }}
spec:
  scaleTargetRef: {name: {{ .Release.Name | quote }}}
  minReplicaCount: {{ .Values.replicas }}
  maxReplicaCount: {{ .Values.autoscaling.maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ .Values.autoscaling.prometheus | quote }}
        query: sum(avg_over_time(tacit_queued_tokens{namespace="{{ .Release.Namespace }}", pod=~"{{ .Release.Name }}-.*"}[2m]))
        threshold: {{ int .Values.autoscaling.queuedTokensPerReplica | quote }}
{{- end }}
