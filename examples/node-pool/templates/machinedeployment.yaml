apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: {{ toJson .Name }}
  labels:
    cluster.x-k8s.io/cluster-name: {{ toJson .Params.clusterName }}
  annotations:
    # The counts lag a moment behind an edit. The versions, where Cluster API reports them, cannot mislead.
    planwright.dev/ready-when: >-
      self.status.?replicas.orValue(0) == self.spec.replicas
      && self.status.?upToDateReplicas.orValue(0) == self.spec.replicas
      && self.status.?availableReplicas.orValue(0) == self.spec.replicas
      && self.status.?versions.orValue([]).all(running, running.version == self.spec.template.spec.version)
spec:
  clusterName: {{ toJson .Params.clusterName }}
  replicas: {{ .Params.replicas }}
  rollout:
    strategy:
      type: RollingUpdate
      rollingUpdate:
        maxSurge: 1
        maxUnavailable: 0
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: {{ toJson .Params.clusterName }}
      cluster.x-k8s.io/deployment-name: {{ toJson .Name }}
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: {{ toJson .Params.clusterName }}
        cluster.x-k8s.io/deployment-name: {{ toJson .Name }}
    spec:
      clusterName: {{ toJson .Params.clusterName }}
      version: {{ .Params.kubeVersion | default .AppVersion | trimPrefix "v" | print "v" | toJson }}
      bootstrap:
        dataSecretName: {{ userDataSecret "user-data" | toJson }}
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: {{ toJson .Params.infrastructureKind }}
        name: {{ toJson .Params.infrastructureName }}
