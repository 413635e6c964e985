# oauth2-proxy in front of the pages. docs/sign-on.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: queuewhy
resources: [oauth2-proxy.yaml]
configMapGenerator:
  - name: queuewhy-sso-site
    envs: [site.env]
