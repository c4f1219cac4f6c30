apiVersion: planwright.dev/v1alpha1
kind: OperatingSystemProfile
metadata:
  name: osp-flatcar
spec:
  osName: flatcar
  osVersion: "stable"
  version: v1.0.0
  provisioningUtility: ignition
  provisioningConfig:
    templates:
      trustStore: |
        ca_file=/etc/ssl/certs/planwright.pem
        update_cas() { update-ca-certificates; }

      prepareSystem: |
        {{- with .FlatcarConfig }}
        {{- if or .DisableAutoUpdate .DisableUpdateEngine }}
        systemctl mask --now update-engine.service
        {{- end }}
        {{- if or .DisableAutoUpdate .DisableLocksmithD }}
        systemctl mask --now locksmithd.service
        {{- end }}
        {{- end }}

      installContainerd: |
        {{- if or .ContainerdVersion .RuncVersion }}
        {{- fail "values.containerdVersion and runcVersion must not be set, because Flatcar's image holds both programs" }}
        {{- end }}
        # containerd and runc are part of Flatcar's signed image.

    files:
      # /usr is read-only.
      - path: /etc/planwright/patches/kubeletconfiguration0+merge.json
        content:
          inline:
            data: |
              {"volumePluginDir": "/opt/libexec/kubernetes/kubelet-plugins/volume/exec"}

    units:
      - name: containerd.service
        dropIns:
          - name: 90-planwright.conf
            content: |
              [Service]
              EnvironmentFile=/etc/planwright/proxy.env
              ExecStart=
              ExecStart=/usr/bin/containerd --config /etc/containerd/config.toml
