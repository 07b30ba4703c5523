{{- /* Mistakes that values.schema.json cannot name, and that the API server would accept. */}}
{{- if not .Values.image.repository }}
  {{- fail "image.repository is not set. Build deploy/Dockerfile, push it, and give its name." }}
{{- end }}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,45}$" .Release.Name) }}
  {{- fail (printf "The release is called %s. The operator needs a name of at most 46 letters, digits and hyphens that starts with a letter." .Release.Name) }}
{{- end }}
{{- with .Values.autoscaler }}
  {{- if gt (int .minimum) (int .maximum) }}
    {{- fail (printf "autoscaler.minimum is %v, above autoscaler.maximum, %v. Lower it." .minimum .maximum) }}
  {{- end }}
{{- end }}
{{- range $name, $_ := .Values.env }}
  {{- if has $name (list "AWS_SECRET_ACCESS_KEY" "AWS_SESSION_TOKEN") }}
    {{- fail (printf "env has %s, which anyone who can list pods would read. Put it in a Secret, and name that in storage.secret." $name) }}
  {{- end }}
{{- end }}
{{- with .Values.job }}
  {{- if or .data .out .edges .learn .refine .export }}
    {{- range $name, $path := pick . "data" "out" "edges" }}
      {{- $remote := and (regexMatch "^[a-z0-9]+://" $path) (not (hasPrefix "file:" $path)) }}
      {{- if not (or $remote (and $.Values.storage.claim (hasPrefix "/data/" (clean $path)))) }}
        {{- fail (printf "job.%s is %q, and a pod's own disk neither is shared nor lasts. Give a URL such as s3://bucket/name, or set storage.claim and give a path under /data." $name $path) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
