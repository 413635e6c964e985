apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
  # - post-events  # in place of base, to post Events on jobs
  # - user-events  # beside either, to let Kueue's user roles read Events
images:
  - name: queuewhy
    newName: queuewhy # Name the image that you built and pushed.
    newTag: latest
