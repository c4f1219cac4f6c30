apiVersion: planwright.dev/v1alpha1
kind: OperatingSystemProfile
metadata:
  name: osp-ubuntu
spec:
  osName: ubuntu
  osVersion: "24.04"
  version: v1.0.0
  provisioningUtility: cloud-init
