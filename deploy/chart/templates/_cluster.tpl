{{/* The spec of a DaskCluster. Its HTTP ports stay on loopback unless something must reach them. */}}
{{- define "daskgraph.cluster" -}}
{{- $env := dict }}
{{- if .Values.autoscaler.enabled }}
  {{- $routes := list "distributed.http.scheduler.api" "distributed.http.scheduler.prometheus" "distributed.http.scheduler.info" "distributed.http.health" "distributed.http.statics" }}
  {{- $_ := set $env "DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES" (toJson $routes) }}
{{- end -}}
scheduler:
  service:
    {{- include "daskgraph.service" . | nindent 4 }}
  spec:
    {{- include "daskgraph.pod" (list . .Values.scheduler) | nindent 4 }}
    containers:
      - name: scheduler
        args:
          - dask
          - scheduler
          - --protocol={{ include "daskgraph.protocol" . }}
          - --port=8786
          - --dashboard-address={{ if not (or .Values.autoscaler.enabled .Values.metrics.enabled) }}127.0.0.1{{ end }}:8787
        ports:
          - {name: tcp-comm, containerPort: 8786, protocol: TCP}
          - {name: http-dashboard, containerPort: 8787, protocol: TCP}
        readinessProbe:
          exec:
            command:
              - python
              - -c
              - import socket; socket.create_connection(("127.0.0.1", 8787))
          timeoutSeconds: 5
        {{- include "daskgraph.container" (list . .Values.scheduler $env) | nindent 8 }}
worker:
  {{- /* Fixed under the autoscaler, whose bounds may change without resetting the cluster. */}}
  replicas: {{ ternary 0 .Values.worker.replicas .Values.autoscaler.enabled | int }}
  spec:
    {{- include "daskgraph.pod" (list . .Values.worker) | nindent 4 }}
    containers:
      - name: worker
        args:
          - dask
          - worker
          - --name=$(DASK_WORKER_NAME)
          - --nthreads={{ int .Values.worker.cores }}
          - --memory-limit={{ .Values.worker.memory }}
          - --dashboard-address={{ if not .Values.metrics.enabled }}127.0.0.1{{ end }}:8787
        ports:
          - {name: http-dashboard, containerPort: 8787, protocol: TCP}
        {{- include "daskgraph.container" (list . .Values.worker dict) | nindent 8 }}
{{- end }}

{{- define "daskgraph.service" -}}
type: ClusterIP
selector:
  dask.org/cluster-name: {{ include "daskgraph.name" . }}
  dask.org/component: scheduler
ports:
  - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
  - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
{{- end }}
