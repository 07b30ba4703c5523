{{/*
The operator never updates a cluster's pods, so other values must make another cluster. A job also
starts again with each upgrade.
*/}}
{{- define "daskgraph.name" -}}
{{- $inputs := list .Chart.Version .Chart.AppVersion (omit .Values "autoscaler" "networkPolicy") .Values.autoscaler.enabled -}}
{{- if .Values.job.data }}{{ $inputs = append $inputs .Release.Revision }}{{ end -}}
{{ .Release.Name }}-{{ toJson $inputs | sha256sum | trunc 6 }}
{{- end }}

{{/* The operator copies these to every pod, and selects by them, so they hold no version. */}}
{{- define "daskgraph.labels" -}}
app.kubernetes.io/name: daskgraph
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "daskgraph.protocol" -}}
{{ ternary "tls" "tcp" .Values.tls.enabled }}
{{- end }}

{{- define "daskgraph.address" -}}
{{ include "daskgraph.protocol" . }}://{{ include "daskgraph.name" . }}-scheduler.{{ .Release.Namespace }}:8786
{{- end }}

{{- define "daskgraph.tlsSecret" -}}
{{ .Values.tls.secret | default (print .Release.Name "-tls") }}
{{- end }}

{{/* A user's value as a YAML string that Kubernetes will not expand, as it would $(NAME). */}}
{{- define "daskgraph.text" -}}
{{ kindIs "string" . | ternary . (toJson .) | replace "$" "$$" | toJson }}
{{- end }}
