# What Debian and Ubuntu share.
templates:
  trustStore: |
    ca_file=/usr/local/share/ca-certificates/planwright.crt
    update_cas() { update-ca-certificates; }

  prepareSystem: |
    export DEBIAN_FRONTEND=noninteractive
    apt-get -o DPkg::Lock::Timeout=300 update
    apt-get -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends \
      ca-certificates conntrack curl iptables procps
    # containerd needs the parser wherever the kernel has AppArmor on.
    if grep -qs Y /sys/module/apparmor/parameters/enabled; then
      apt-get -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends apparmor
    fi
