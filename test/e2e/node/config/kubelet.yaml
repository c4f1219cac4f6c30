apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: "{{ .IP }}"
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
clusterDNS: ["{{ .IP }}"]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: "{{ .Scratch }}/volume-plugins"
serializeImagePulls: false
registryPullQPS: 0

# The machine is not the kubelet's to manage.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {}
failCgroupV1: false
failSwapOn: false
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
oomScoreAdj: 0
