{{- define "daskgraph.flags" }}
{{- range $name, $value := . }}
{{- $flag := replace "_" "-" $name }}
{{- if kindIs "bool" $value }}
{{- /* These flags are off unless given, and have no opposite. */}}
{{- if or $value (not (has $flag (list "bipartite" "dry-run" "overwrite" "refined"))) }}
- --{{ if not $value }}no-{{ end }}{{ $flag }}
{{- end }}
{{- else }}
- --{{ $flag }}
{{- if not (kindIs "slice" $value) }}
- {{ include "daskgraph.text" $value }}
{{- else if eq $flag "bounds" }}
{{- /* The one flag that takes several arguments. The others take a list with commas. */}}
{{- range $value }}
- {{ include "daskgraph.text" . }}
{{- end }}
{{- else }}
{{- $items := list }}
{{- range $value }}{{ $items = kindIs "string" . | ternary . (toJson .) | append $items }}{{ end }}
- {{ join "," $items | include "daskgraph.text" }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- with .Values.job }}
{{- if .data }}
{{- $container := include "daskgraph.container" (list $ . dict) }}
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: {{ include "daskgraph.name" $ }}
  labels:
    {{- include "daskgraph.labels" $ | nindent 4 }}
spec:
  cluster:
    spec:
      {{- include "daskgraph.cluster" $ | nindent 6 }}
  job:
    spec:
      {{- include "daskgraph.pod" (list $ .) | nindent 6 }}
      restartPolicy: Never
      # Init containers run in turn and stop at a failure, so no shell is needed to join the steps.
      initContainers:
        - name: wait
          args: [python, -c, "import distributed; distributed.Client(timeout='30m').close()"]
          {{- $container | nindent 10 }}
        - name: learn
          args:
            - daskgraph
            - learn
            - --scheduler=$(DASK_SCHEDULER_ADDRESS)
            {{- include "daskgraph.flags" .learn | indent 12 }}
            - --out
            - {{ include "daskgraph.text" .out }}
            - {{ include "daskgraph.text" .data }}
          {{- $container | nindent 10 }}
        - name: refine
          args:
            - daskgraph
            - refine
            - --scheduler=$(DASK_SCHEDULER_ADDRESS)
            {{- include "daskgraph.flags" .refine | indent 12 }}
            - {{ include "daskgraph.text" .out }}
          {{- $container | nindent 10 }}
      containers:
        - name: export
          args:
            - daskgraph
            - export
            {{- include "daskgraph.flags" .export | indent 12 }}
            - {{ include "daskgraph.text" .out }}
            - {{ include "daskgraph.text" .edges }}
          {{- $container | nindent 10 }}
{{- end }}
{{- end }}
