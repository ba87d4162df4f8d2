apiVersion: v2
name: tacit
description: Tells whether an agent trajectory is harmful, before the next tool call runs
version: 0.1.0
appVersion: 0.1.0
