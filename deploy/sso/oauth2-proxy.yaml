apiVersion: apps/v1
kind: Deployment
metadata:
  name: queuewhy-sso
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: queuewhy-sso}
  template:
    metadata:
      labels: {app.kubernetes.io/name: queuewhy-sso}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: oauth2-proxy
          image: quay.io/oauth2-proxy/oauth2-proxy:v7.15.1
          args:
            - --provider=oidc
            - --scope=openid email groups offline_access
            - --code-challenge-method=S256
            - --insecure-oidc-skip-nonce=false
            # Anyone may sign in. What they then see is for the cluster's RBAC to say.
            - --email-domain=*
            # queuewhy takes the ID token to the API server, and believes no header that names a user.
            - --pass-authorization-header=true
            - --pass-basic-auth=false
            - --pass-user-headers=false
            # It has to be shorter than the life of an ID token.
            - --cookie-refresh=4m
            - --cookie-expire=12h
            - --cookie-samesite=lax
            # Programs may bring their own ID token, and without one get a 401 and no page.
            - --skip-jwt-bearer-tokens=true
            - --api-route=^/api/
            # Addresses hold the names of jobs.
            - --request-logging=false
          env:
            - {name: OAUTH2_PROXY_HTTP_ADDRESS, value: "0.0.0.0:4180"}
            - {name: OAUTH2_PROXY_UPSTREAMS, value: "https://queuewhy.queuewhy.svc"}
            # Beside the system's authorities, it then trusts the one that signed queuewhy's certificate.
            - {name: SSL_CERT_DIR, value: /etc/queuewhy-ca}
          envFrom:
            - configMapRef: {name: queuewhy-sso-site}
            - secretRef: {name: queuewhy-sso} # OAUTH2_PROXY_CLIENT_SECRET and OAUTH2_PROXY_COOKIE_SECRET
          ports:
            - {name: http, containerPort: 4180}
          readinessProbe:
            httpGet: {path: /ready, port: http}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: ca, mountPath: /etc/queuewhy-ca, readOnly: true}
      volumes:
        - name: ca
          secret:
            secretName: queuewhy-tls
            items: [{key: ca.crt, path: ca.crt}]
---
# Point your Ingress here, with TLS.
apiVersion: v1
kind: Service
metadata:
  name: queuewhy-sso
spec:
  selector: {app.kubernetes.io/name: queuewhy-sso}
  ports:
    - {name: http, port: 80, targetPort: http}
