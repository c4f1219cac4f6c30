# For systems that come without containerd. Distributions' own packages lag behind
# what the kubelet needs, and the static build runs whatever their glibc is.
templates:
  installContainerd: |
    containerd={{ shellQuote (.ContainerdVersion | default "v2.3.5") }}
    runc={{ shellQuote (.RuncVersion | default "v1.4.3") }}
    archive=containerd-static-${containerd#v}-linux-$arch.tar.gz
    download "github.com/containerd/containerd/releases/download/$containerd" "$archive" "$archive.sha256sum"
    download "github.com/opencontainers/runc/releases/download/$runc" "runc.$arch" runc.sha256sum
    tar --extract --no-same-owner --file "$archive"
    install -m 755 bin/containerd bin/containerd-shim-runc-v2 bin/ctr /usr/local/bin
    install -m 755 "runc.$arch" /usr/local/sbin/runc

units:
  - name: containerd.service
    content: |
      [Unit]
      Description=containerd container runtime
      After=network.target dbus.service

      [Service]
      Type=notify
      EnvironmentFile=/etc/planwright/proxy.env
      ExecStart=/usr/local/bin/containerd
      Delegate=yes
      KillMode=process
      Restart=always
      RestartSec=5
      LimitNOFILE=1048576
      TasksMax=infinity
      OOMScoreAdjust=-999

      [Install]
      WantedBy=multi-user.target
