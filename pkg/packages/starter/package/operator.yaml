apiVersion: kudo.dev/v1beta1
name: NAME
# Raise this whenever the package changes. An installed version cannot be edited.
operatorVersion: 0.1.0
# The oldest Kubernetes release that the package runs on.
kubernetesVersion: 1.25.0

# A task applies the objects that its templates render.
tasks:
  - name: app
    kind: Apply
    spec:
      resources:
        - configmap.yaml

# A plan runs tasks in steps, and waits for each step's objects to be healthy.
plans:
  deploy:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - name: app
            tasks:
              - app
