{{- if not .Values.job.data }}
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: {{ include "daskgraph.name" . }}
  labels:
    {{- include "daskgraph.labels" . | nindent 4 }}
spec:
  {{- include "daskgraph.cluster" . | nindent 2 }}
{{- end }}
