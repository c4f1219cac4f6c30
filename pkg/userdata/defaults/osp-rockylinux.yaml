apiVersion: planwright.dev/v1alpha1
kind: OperatingSystemProfile
metadata:
  name: osp-rockylinux
spec:
  osName: rockylinux
  osVersion: "9"
  version: v1.0.0
  provisioningUtility: cloud-init
  provisioningConfig:
    templates:
      trustStore: |
        ca_file=/etc/pki/ca-trust/source/anchors/planwright.crt
        update_cas() { update-ca-trust extract; }

      prepareSystem: |
        dnf install --assumeyes conntrack-tools gzip iproute-tc iptables-nft procps-ng tar

        # kubeadm's instructions ask for both: the pod network needs the host's files and ports.
        if selinuxenabled; then
          setenforce 0
          sed -i 's/^SELINUX=enforcing$/SELINUX=permissive/' /etc/selinux/config
        fi
        if systemctl is-enabled --quiet firewalld.service 2>/dev/null; then
          systemctl disable --now firewalld.service
        fi
