apiVersion: kudo.dev/v1beta1
name: hello
description: A small web server that serves one message.
operatorVersion: 0.1.0
kubernetesVersion: 1.25.0
connectionString: "http://{{ .Name }}.{{ .Namespace }}.svc"

tasks:
  - name: page
    kind: Apply
    spec:
      resources:
        - configmap.yaml
  - name: server
    kind: Apply
    spec:
      resources:
        - deployment.yaml
        - service.yaml
  - name: fetch-page
    kind: Apply
    spec:
      resources:
        - check-job.yaml

plans:
  # Runs on install, and again whenever a parameter changes.
  deploy:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - name: page
            tasks:
              - page
          - name: server
            tasks:
              - server
  # Runs on request: kubectl planwright plan trigger --instance NAME --name check
  check:
    strategy: serial
    timeout: 5m
    phases:
      - name: main
        strategy: serial
        steps:
          - name: fetch-page
            tasks:
              - fetch-page
