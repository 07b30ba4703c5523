{{- define "daskgraph.admit" }}
{{- /* A rule with no peers would admit everyone. */}}
{{- with index . 0 }}
- from:
    {{- toYaml . | nindent 4 }}
  ports:
    - port: {{ index $ 1 }}
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name | quote }}
  labels:
    {{- include "daskgraph.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "daskgraph.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "daskgraph.labels" . | nindent 14 }}
    {{- include "daskgraph.admit" (list .Values.networkPolicy.clients 8786) | indent 4 }}
    {{- if .Values.autoscaler.enabled }}
    {{- include "daskgraph.admit" (list .Values.networkPolicy.operator 8787) | indent 4 }}
    {{- end }}
    {{- if .Values.metrics.enabled }}
    {{- include "daskgraph.admit" (list .Values.networkPolicy.prometheus 8787) | indent 4 }}
    {{- end }}
{{- end }}
