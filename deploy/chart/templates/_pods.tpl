{{/* What every pod's spec has. Takes the root context and a role's values. */}}
{{- define "daskgraph.pod" -}}
{{- $role := index . 1 }}
{{- with index . 0 }}
{{- toYaml .Values.pod }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ toJson . }}
  {{- end }}
{{- end }}
volumes:
  - name: tmp
    emptyDir:
      sizeLimit: {{ $role.disk }}
  {{- with .Values.storage.claim }}
  - name: data
    persistentVolumeClaim:
      claimName: {{ toJson . }}
  {{- end }}
  {{- if .Values.tls.enabled }}
  - name: tls
    secret:
      secretName: {{ include "daskgraph.tlsSecret" . | toJson }}
      defaultMode: 0440
  {{- end }}
{{- end }}
{{- end }}

{{/* What every container has. Takes the root context, a role's values, and more variables. */}}
{{- define "daskgraph.container" -}}
{{- $role := index . 1 }}
{{- $env := index . 2 | deepCopy }}
{{- with index . 0 }}
{{- if .Values.tls.enabled }}
  {{- $_ := set $env "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION" "True" }}
  {{- $_ := set $env "DASK_DISTRIBUTED__COMM__TLS__CA_FILE" "/tls/ca.crt" }}
  {{- range list "SCHEDULER" "WORKER" "CLIENT" }}
    {{- $_ := set $env (print "DASK_DISTRIBUTED__COMM__TLS__" . "__CERT") "/tls/tls.crt" }}
    {{- $_ := set $env (print "DASK_DISTRIBUTED__COMM__TLS__" . "__KEY") "/tls/tls.key" }}
  {{- end }}
{{- end }}
{{- $_ := set $env "DASK_SCHEDULER_ADDRESS" (include "daskgraph.address" .) -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | toJson }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- range list "requests" "limits" }}
  {{ . }}:
    cpu: {{ toJson $role.cores | quote }}
    memory: {{ $role.memory }}
    ephemeral-storage: {{ $role.disk }}
  {{- end }}
env:
  {{- range $name, $value := mergeOverwrite $env .Values.env }}
  - name: {{ toJson $name }}
    value: {{ include "daskgraph.text" $value }}
  {{- end }}
{{- with .Values.storage.secret }}
envFrom:
  - secretRef:
      name: {{ toJson . }}
{{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if .Values.storage.claim }}
  - {name: data, mountPath: /data}
  {{- end }}
  {{- if .Values.tls.enabled }}
  - {name: tls, mountPath: /tls, readOnly: true}
  {{- end }}
{{- end }}
{{- end }}
