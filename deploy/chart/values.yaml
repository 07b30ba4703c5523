image:
  # Required: where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Cores, memory and disk (for /tmp) are both requested and limits.
scheduler:
  cores: 1
  memory: 4Gi
  disk: 2Gi

worker:
  replicas: 2
  cores: 4
  memory: 8Gi
  disk: 20Gi

# Follow the load, in the place of worker.replicas.
autoscaler:
  enabled: false
  minimum: 0
  maximum: 10

# With `data` set, the release is one job that learns, refines and exports, on a cluster that ends
# with it. Without, it is a standing cluster. Each path is a URL, or lies under /data.
job:
  data: ""
  out: ""
  edges: ""
  # Flags of the three commands, as in {regulators: "s3://bucket/tfs.txt", overwrite: true}.
  # A list is for a flag that takes several values, as in {covariates: [donor, age]}.
  learn: {}
  refine: {}
  export: {}
  cores: 2
  memory: 8Gi
  disk: 20Gi

storage:
  # A Secret whose keys become environment variables, such as AWS_ACCESS_KEY_ID.
  secret: ""
  # A ReadWriteMany PersistentVolumeClaim, to mount at /data.
  claim: ""

# More environment variables, such as AWS_ENDPOINT_URL. Credentials belong in storage.secret.
env: {}

tls:
  # Encrypt every Dask connection, and admit only holders of the certificate.
  enabled: true
  # A Secret with ca.crt, tls.crt and tls.key. By default the chart makes one.
  secret: ""

# Serve /metrics, and with it the dashboard, to networkPolicy.prometheus.
metrics:
  enabled: false

networkPolicy:
  enabled: true
  # Each is a list of NetworkPolicy peers. These may submit work:
  clients: []
  # These may reach the scheduler's HTTP port, if the autoscaler is on:
  operator:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: dask-operator
      podSelector:
        matchLabels:
          app.kubernetes.io/name: dask-kubernetes-operator
  # These may reach every pod's HTTP port, if metrics are on:
  prometheus:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring

# Merged into every pod's spec: nodeSelector, tolerations, serviceAccountName and the like.
pod:
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault
