{{- if and .Values.tls.enabled (not .Values.tls.secret) }}
{{- $name := include "daskgraph.tlsSecret" . }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  labels:
    {{- include "daskgraph.labels" . | nindent 4 }}
data:
  {{- with lookup "v1" "Secret" .Release.Namespace $name }}
  {{- toYaml .data | nindent 2 }}
  {{- else }}
  {{- $authority := genCA "daskgraph authority" 3650 }}
  {{- $pair := genSignedCert "daskgraph" nil nil 3650 $authority }}
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $pair.Cert }}
  tls.key: {{ b64enc $pair.Key }}
  {{- end }}
{{- end }}
