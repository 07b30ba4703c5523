{{- if .Values.autoscaler.enabled }}
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: {{ include "daskgraph.name" . }}
  labels:
    {{- include "daskgraph.labels" . | nindent 4 }}
spec:
  cluster: {{ include "daskgraph.name" . }}
  minimum: {{ int .Values.autoscaler.minimum }}
  maximum: {{ int .Values.autoscaler.maximum }}
{{- end }}
