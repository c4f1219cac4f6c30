apiVersion: kudo.dev/v1beta1
parameters:
  - name: clusterName
    description: The Cluster API Cluster, in this namespace, that the machines belong to.
    type: string
    required: true
    immutable: true
  - name: infrastructureKind
    description: The kind of the provider's machine template, such as KubevirtMachineTemplate.
    type: string
    required: true
  - name: infrastructureName
    description: The name of that template.
    type: string
    required: true
  - name: serverURL
    description: The address of that cluster's API server.
    type: string
    required: true
  - name: caCertHash
    description: The hash of that cluster's CA, as `kubeadm token create --print-join-command` shows it.
    type: string
    required: true
  - name: token
    description: A bootstrap token of that cluster. Take it from a Secret, with parametersFrom.
    type: string
    required: true
  - name: replicas
    description: How many machines there are.
    type: integer
    default: 1
  - name: profile
    description: The OperatingSystemProfile that matches the machines' image.
    type: string
    default: osp-ubuntu
  - name: kubeVersion
    description: The kubelet's version. Without it, the machines follow the package's appVersion.
    type: string
    default: ""
  - name: values
    description: More values for the profile, such as nodeLabels, nodeTaints, sshKeys and httpProxy.
    type: map
    default: {}
