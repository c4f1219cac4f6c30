apiVersion: kudo.dev/v1beta1
name: node-pool
description: A pool of machines that Cluster API creates, and that join a cluster with kubeadm.
operatorVersion: 0.1.0
# The kubelet's version, unless the Instance sets kubeVersion.
appVersion: 1.34.3
kubernetesVersion: 1.30.0

tasks:
  - name: user-data
    kind: UserData
    spec:
      profile: "{{ .Params.profile }}"
      values: values.yaml
      # Other user data gets another name, and Cluster API then replaces the machines.
      secretName: "{{ .Name }}-{{ .Fingerprint }}"
  - name: machines
    kind: Apply
    spec:
      resources:
        - machinedeployment.yaml

plans:
  # Runs on install, on upgrade, and whenever a parameter changes.
  deploy:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - name: user-data
            tasks:
              - user-data
          - name: machines
            tasks:
              - machines
