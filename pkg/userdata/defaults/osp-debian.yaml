apiVersion: planwright.dev/v1alpha1
kind: OperatingSystemProfile
metadata:
  name: osp-debian
spec:
  osName: debian
  osVersion: "12"
  version: v1.0.0
  provisioningUtility: cloud-init
