apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: queuewhy
spec:
  accessModes: [ReadWriteOnce] # SQLite needs a block volume, not NFS.
  resources:
    requests: {storage: 20Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: queuewhy
spec:
  # The database has one writer.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: queuewhy}
  template:
    metadata:
      labels: {app.kubernetes.io/name: queuewhy}
    spec:
      serviceAccountName: queuewhy
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch  # A file whose owner is set anew is searched for damage.
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: queuewhy
          image: queuewhy
          args: [serve, "--listen=0.0.0.0:8443", --tls-cert=/tls/tls.crt, --tls-key=/tls/tls.key]
          ports:
            - {name: https, containerPort: 8443}
          startupProbe: # An upgrade may rebuild the read models first.
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: queuewhy}}
        - {name: tls, secret: {secretName: queuewhy-tls}}
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: queuewhy
spec:
  selector: {app.kubernetes.io/name: queuewhy}
  publishNotReadyAddresses: true # While recording is held up, answers and metrics are still wanted.
  ports:
    - {name: https, port: 443, targetPort: https}
