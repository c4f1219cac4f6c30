# What every default profile shares. Each supplies the templates prepareSystem,
# installContainerd and trustStore.
supportedContainerRuntimes:
  - name: containerd
    files:
      - path: /etc/containerd/config.toml
        permissions: 600
        content:
          inline:
            data: |
              {{ .ContainerRuntimeConfig }}

files:
  - path: /etc/planwright/proxy.env
    permissions: 600
    content:
      inline:
        data: |
          # The proxy for setup, containerd and the kubelet, if there is one.
          {{- with .HTTPProxy }}
          {{- range $name := list "HTTP_PROXY" "HTTPS_PROXY" "http_proxy" "https_proxy" }}
          {{ $name }}={{ envQuote $.HTTPProxy }}
          {{- end }}
          NO_PROXY={{ envQuote $.DirectHosts }}
          no_proxy={{ envQuote $.DirectHosts }}
          {{- end }}

  - path: /etc/planwright/join.yaml
    permissions: 600
    content:
      inline:
        data: |
          {{- if semverCompare "<1.31.0-0" .KubeVersion }}
          {{- fail "values.kubeVersion must be v1.31.0 or later" }}
          {{- end }}
          {{- if not (regexMatch `^[a-z0-9]{6}\.[a-z0-9]{16}$` .Token) }}
          {{- fail "values.token must be a bootstrap token, as `kubeadm token create` prints it" }}
          {{- end }}
          {{- if regexMatch "^https://.*/" .ServerURL }}
          {{- fail "values.serverURL must have no path, because kubeadm takes only a host and a port" }}
          {{- end -}}
          apiVersion: kubeadm.k8s.io/v1beta4
          kind: JoinConfiguration
          discovery:
            bootstrapToken:
              apiServerEndpoint: {{ toJson .APIEndpoint }}
              token: {{ toJson .Token }}
              caCertHashes: [{{ toJson .CACertHash }}]
          nodeRegistration:
            criSocket: unix:///run/containerd/containerd.sock
            {{- with .MachineName }}
            name: {{ toJson . }}
            {{- end }}
            taints: {{ toJson .Taints }}
            {{- with .IgnorePreflightErrors }}
            ignorePreflightErrors: {{ toJson . }}
            {{- end }}
            {{- if or .Labels .ExternalCloudProvider }}
            kubeletExtraArgs:
              {{- with .Labels }}
              - {name: node-labels, value: {{ toJson . }}}
              {{- end }}
              {{- if .ExternalCloudProvider }}
              - {name: cloud-provider, value: external}
              {{- end }}
            {{- end }}
          patches:
            directory: /etc/planwright/patches

  - path: /etc/planwright/patches/kubeletconfiguration1+merge.json
    content:
      inline:
        data: |
          {{ toJson .KubeletPatch }}

  - path: /etc/modules-load.d/kubernetes.conf
    content:
      inline:
        data: |
          overlay
          br_netfilter

  - path: /etc/sysctl.d/90-kubernetes.conf
    content:
      inline:
        data: |
          net.ipv4.ip_forward = 1
          {{- if contains "IPv6" .NetworkIPFamily }}
          net.ipv6.conf.all.forwarding = 1
          {{- end }}
          -net.bridge.bridge-nf-call-iptables = 1
          -net.bridge.bridge-nf-call-ip6tables = 1

  - path: /opt/bin/planwright-node-setup
    permissions: 700
    content:
      inline:
        data: |
          #!/bin/bash
          # Makes this machine a node. systemd runs it again until it succeeds.
          set -euo pipefail
          export PATH=/opt/bin:$PATH

          mirror={{ shellQuote (.DownloadMirror | default "https:/") }}
          kubernetes={{ shellQuote .KubeVersion }}
          cni={{ shellQuote (.CNIVersion | default "v1.9.1") }}
          declare -A pinned=(
          {{- range $file, $sum := .Checksums }}
            [{{ shellQuote $file }}]={{ shellQuote $sum }}
          {{- end }}
          )

          case $(uname -m) in
            x86_64) arch=amd64 ;;
            aarch64) arch=arm64 ;;
            *) echo "no downloads for the architecture $(uname -m)" >&2; exit 1 ;;
          esac

          get() {
            curl --fail --silent --show-error --location --globoff --retry 5 \
              --connect-timeout 20 --speed-limit 1000 --speed-time 60 "$mirror/$1"
          }

          # download DIR FILE SUMS: fetches FILE and checks it against its pin, or else the file SUMS.
          download() {
            local sum=${pinned[$2]:-}
            if [[ -z $sum ]]; then
              sum=$(get "$1/$3" | awk -v f="$2" 'length($1) == 64 && (NF == 1 || $2 == f || $2 == "*" f) { print $1 }')
            fi
            get "$1/$2" >"$2"
            sha256sum --check --strict <<<"$sum  $2"
          }

          work=$(mktemp -d -p /var/tmp)
          trap 'rm -rf "$work"' EXIT
          cd "$work"
          mkdir -p /opt/cni/bin /etc/kubernetes/manifests /var/lib/planwright
          {{- with .HostCACert }}
          {{ template "trustStore" }}
          mkdir -p "${ca_file%/*}"
          printf '%s\n' {{ shellQuote . }} >"$ca_file"
          update_cas
          {{- end }}
          {{ template "prepareSystem" }}

          # The kubelet refuses to start while swap is on.
          if [[ -n $(swapon --show) ]]; then
            swapoff --all
            sed -i -E '/^[^#]\S*\s+\S+\s+swap\s/s/^/#/' /etc/fstab
            systemctl mask swap.target
          fi

          systemctl restart systemd-modules-load.service
          sysctl --load /etc/sysctl.d/90-kubernetes.conf
          {{ template "installContainerd" }}

          plugins=cni-plugins-linux-$arch-$cni.tgz
          download "github.com/containernetworking/plugins/releases/download/$cni" "$plugins" "$plugins.sha256"
          tar --extract --no-same-owner --file "$plugins" --directory /opt/cni/bin

          for program in kubeadm kubelet; do
            download "dl.k8s.io/release/$kubernetes/bin/linux/$arch" "$program" "$program.sha256"
            install -m 755 "$program" /opt/bin
          done

          systemctl enable containerd.service kubelet.service
          systemctl restart containerd.service

          # kubeadm refuses to join over the files that a failed attempt left.
          if [[ -e /var/lib/planwright/joining ]]; then
            kubeadm reset --force --cri-socket unix:///run/containerd/containerd.sock
          fi
          touch /var/lib/planwright/joining
          kubeadm join --config /etc/planwright/join.yaml
          mv /var/lib/planwright/joining /var/lib/planwright/joined
          rm /etc/planwright/join.yaml

          # Cluster API's providers look for this file.
          mkdir -p /run/cluster-api
          echo success >/run/cluster-api/bootstrap-success.complete

units:
  - name: kubelet.service
    content: |
      [Unit]
      Description=Kubernetes node agent
      Wants=network-online.target containerd.service
      After=network-online.target containerd.service
      StartLimitIntervalSec=0

      [Service]
      EnvironmentFile=/etc/planwright/proxy.env
      EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
      ExecStart=/opt/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
      Restart=always
      RestartSec=5

      [Install]
      WantedBy=multi-user.target

  - name: planwright-node-setup.service
    enable: true
    content: |
      [Unit]
      Description=Join the Kubernetes cluster
      Wants=network-online.target
      After=network-online.target
      ConditionPathExists=!/var/lib/planwright/joined
      StartLimitIntervalSec=0

      [Service]
      Type=exec
      RemainAfterExit=yes
      EnvironmentFile=/etc/planwright/proxy.env
      ExecStart=/opt/bin/planwright-node-setup
      Restart=on-failure
      RestartSec=15

      [Install]
      WantedBy=multi-user.target
