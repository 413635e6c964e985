# docs/install.md says when to change these.

image:
  repository: queuewhy # The image that you built from deploy/Dockerfile, and pushed.
  tag: "" # Default: the chart's appVersion.
  digest: "" # Such as sha256:..., in place of the tag.
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

cluster: "" # The name that this cluster is recorded under. Give one if clusters share a log, and never change it.
schedulerNamespace: "" # Where the scheduler is deployed, if not as usual.
retention: "" # Such as 90d. Default: keep everything.
tokenAudiences: [] # For TokenReview. Default: the API server's own, which the ServiceMonitor's token needs too.

rights:
  podsAndNodes: true # Read all pods, nodes, Jobs and Events: for disruptions, topology and Volcano.
  volcano: false # Read PodGroups and Queues.
  postEvents: false # Post each explanation as an Event on its job.
  usersReadEvents: false # Add reading Events to Kueue's batch-user and batch-admin roles.

# `kubectl get explanations`. While the service is down, the cluster's namespaces cannot finish being deleted.
aggregatedApi:
  enabled: false
  port: 8444 # The API server must be able to reach it on the pod.

# The SQLite file or, with PostgreSQL, each pod's copy of the log. It needs a block volume, not NFS.
storage:
  size: 20Gi
  storageClass: ""
  existingClaim: "" # Not with PostgreSQL.

postgresql:
  enabled: false
  urlSecret: {name: "", key: uri} # It holds postgresql://USER:PASSWORD@HOST/DATABASE.
  standbys: 1 # Recorders that wait to take over. They answer meanwhile.
  replicas: 0 # Pods that only answer.

backup:
  enabled: false
  schedule: "17 3 * * *" # in UTC
  keep: 7
  size: 100Gi
  storageClass: ""
  existingClaim: ""

# With neither a secret nor cert-manager, Helm makes a certificate for ten years, and keeps it across upgrades.
tls:
  secret: "" # Yours, with tls.crt, tls.key and ca.crt.
  caBundle: "" # In PEM. The aggregated API needs it with a secret, or with an issuer that gives no ca.crt.
  certManager:
    enabled: false
    issuerRef: {} # Default: an authority of the release's own.
  extraNames: [] # DNS names, beside the Service's.

service:
  type: ClusterIP
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: "" # Default: the controller's own certificate.
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: HTTPS

# `from` and `to` are a NetworkPolicy's peers. An empty list means any address.
networkPolicy:
  enabled: false
  clients: {from: []} # Of the pages, the routes and the metrics: your ingress controller and Prometheus.
  apiServer: {from: [], to: [], ports: [443, 6443, 8443]}
  postgresql: {to: [], ports: [5432]}
  webhooks: {to: [], ports: [443]}
  extraEgress: []

# The file of `serve --webhooks`. Give one of the two.
webhooks:
  existingSecret: "" # It has the key webhooks.yaml.
  hooks: [] # As in docs/notifications.md. They are put in a Secret.

monitoring:
  serviceMonitor:
    enabled: false
    interval: 60s
    scrapeTimeout: 50s
    labels: {} # Those by which your Prometheus selects it.
  prometheusRule:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 2Gi}
podSecurityContext: # Where the cluster assigns these, as OpenShift does, set both to null.
  runAsUser: 65532
  fsGroup: 65532
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []

extraArgs: [] # For `queuewhy serve`, such as --record-label=project.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
