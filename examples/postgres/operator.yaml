apiVersion: kudo.dev/v1beta1
name: postgres
description: One PostgreSQL server, with backup, restore and a guarded upgrade.
operatorVersion: 0.1.0
appVersion: "17.9"
kubernetesVersion: 1.25.0
connectionString: "postgresql://{{ .Params.user }}@{{ .Name }}.{{ .Namespace }}.svc:5432/{{ .Params.database }}"

tasks:
  - name: server
    kind: Apply
    spec:
      resources:
        - secret.yaml
        - backups.yaml
        - service.yaml
        - statefulset.yaml
  # Runs the script that has the step's name.
  - name: script
    kind: Apply
    spec:
      resources:
        - scripts.yaml
        - job.yaml

plans:
  # Runs on install. It checks nothing first, so it also works while the server is down.
  deploy:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - name: server
            tasks: [server]
  # Runs when a parameter other than the image changes.
  update:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - name: check
            timeout: 10m
            tasks: [script]
          - name: server
            tasks: [server]
  # Runs when the image or the package's version changes.
  upgrade:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - name: check
            timeout: 10m
            tasks: [script]
          - name: backup
            tasks: [script]
          - name: server
            approval: true
            tasks: [server]
  backup:
    strategy: serial
    # Runs never overlap, so one that hangs would hold up every later backup.
    timeout: 12h
    phases:
      - name: main
        strategy: serial
        steps:
          - name: backup
            tasks: [script]
  restore:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - name: restore
            tasks: [script]
