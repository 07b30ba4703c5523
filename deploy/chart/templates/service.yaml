# The scheduler under a name that outlasts upgrades.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-scheduler
  labels:
    {{- include "daskgraph.labels" . | nindent 4 }}
spec:
  {{- include "daskgraph.service" . | nindent 2 }}
