#!/usr/bin/env bash
# Boots Debian 12 in a container, where cloud-init runs osp-debian's user data, and
# checks that it becomes a Node. The machine, its mirror and its control plane share a
# network namespace with no way out, and all end with this script.
#
# Needs root, and Debian's debootstrap, systemd-container, iproute2 and python3.
# CLI names a built kubectl-planwright. WORK holds the cached root and the logs.
set -euo pipefail
cd "$(dirname "$0")/.."

export WORK=${WORK:-$PWD/.cache/boot-profile}
base=$WORK/base debs=$WORK/debs run=$WORK/run
address=192.0.2.10 mirror=http://127.0.0.1:8080
token=abcdef.0123456789abcdef

say() { echo "$(date +%T) $*"; }

# await WHAT COMMAND...
await() {
  local deadline=$((SECONDS + 180))
  until "${@:2}" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      echo "FAIL: $1; see $run/*.log" >&2
      exit 1
    fi
    sleep 1
  done
  say "ok: $1"
}

# check WHAT COMMAND...
check() {
  "${@:2}" >/dev/null || { echo "FAIL: $1; see $run/*.log" >&2; exit 1; }
  say "ok: $1"
}

# build_base leaves out the packages that the profile installs, and keeps them for the mirror.
build_base() {
  rm -rf "$base" "$debs"
  mkdir -p "$debs/partial"
  debootstrap --variant=minbase bookworm "$base"
  cp /etc/hosts /etc/resolv.conf "$base/etc/"
  # No package may start its service here.
  install -m 755 <(printf '#!/bin/sh\nexit 101\n') "$base/usr/sbin/policy-rc.d"
  mount -t proc proc "$base/proc"
  chroot "$base" apt-get update
  DEBIAN_FRONTEND=noninteractive chroot "$base" apt-get install --yes --no-install-recommends systemd-sysv dbus cloud-init openssh-server
  rm "$base/usr/sbin/policy-rc.d"
  chroot "$base" apt-get clean
  chroot "$base" apt-get install --yes --download-only --no-install-recommends \
    apparmor ca-certificates conntrack curl iptables procps containerd runc containernetworking-plugins
  mv "$base"/var/cache/apt/archives/*.deb "$debs"
  for deb in "$debs"/*.deb; do
    dpkg-deb --field "$deb"
    printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "${deb##*/}" "$(stat -c %s "$deb")" "$(sha256sum <"$deb" | cut -c1-64)"
  done >"$debs/Packages"
  touch "$WORK/built"
}

# build_mirror repacks Debian's builds under the names of the projects' own releases.
build_mirror() {
  local unpacked=$run/unpacked github=$run/mirror/github.com
  mkdir -p "$run/mirror"
  ln -s "$debs" "$run/mirror/debian"
  for package in containerd runc containernetworking-plugins; do
    dpkg-deb --extract "$debs/${package}_"*.deb "$unpacked"
  done
  publish() { mkdir -p "$1" && cat >"$1/$2" && (cd "$1" && sha256sum "$2" >"$3"); }

  local archive=containerd-static-1.6.20-linux-$arch.tar.gz plugins=cni-plugins-linux-$arch-v1.1.1.tgz
  tar -c -C "$unpacked/usr" bin | gzip -1 |
    publish "$github/containerd/containerd/releases/download/v1.6.20" "$archive" "$archive.sha256sum"
  tar -c -C "$unpacked/usr/lib/cni" ./loopback ./bridge ./host-local | gzip -1 |
    publish "$github/containernetworking/plugins/releases/download/v1.1.1" "$plugins" "$plugins.sha256"
  publish "$github/opencontainers/runc/releases/download/v1.1.5" "runc.$arch" runc.sha256sum <"$unpacked/usr/sbin/runc"

  mkdir -p "$release"
  for program in kubeadm kubelet; do
    ln -s "$(command -v $program)" "$release/$program"
    printf %s "$(sha256sum <"$release/$program" | cut -c1-64)" >"$release/$program.sha256"
  done
  python3 -m http.server --bind 127.0.0.1 --directory "$run/mirror" 8080 >"$run/mirror.log" 2>&1 &
}

start_control_plane() {
  local pki=$run/pki
  cat >"$run/kubeadm.yaml" <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $address}
nodeRegistration: {name: control-plane, criSocket: "unix:///run/containerd/containerd.sock"}
bootstrapTokens: [{token: $token}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $version
certificatesDir: $pki
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}}
YAML
  phase() { kubeadm init phase "$@" --config "$run/kubeadm.yaml" >>"$run/kubeadm.log" 2>&1; }
  phase certs all
  phase kubeconfig super-admin --kubeconfig-dir "$run"
  export KUBECONFIG=$run/super-admin.conf

  etcd --data-dir "$run/etcd" --unsafe-no-fsync >"$run/etcd.log" 2>&1 &
  kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $address --service-cluster-ip-range 10.96.0.0/16 \
    --tls-cert-file "$pki/apiserver.crt" --tls-private-key-file "$pki/apiserver.key" --client-ca-file "$pki/ca.crt" \
    --enable-bootstrap-token-auth --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file "$pki/sa.pub" \
    --service-account-signing-key-file "$pki/sa.key" >"$run/apiserver.log" 2>&1 &
  await "the API server is ready" kubectl get --raw /readyz
  kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
    --controllers bootstrapsigner,csrapproving,csrsigning \
    --cluster-signing-cert-file "$pki/ca.crt" --cluster-signing-key-file "$pki/ca.key" >"$run/controller-manager.log" 2>&1 &
  phase upload-config all --kubeconfig "$KUBECONFIG"
  phase bootstrap-token --kubeconfig "$KUBECONFIG"
}

# publish_ca FILE makes the cluster tell joining machines that this is its CA.
publish_ca() {
  local info=$run/cluster-info.conf
  printf 'apiVersion: v1\nkind: Config\nclusters: [{name: "", cluster: {server: "https://%s:6443", certificate-authority-data: %s}}]\n' \
    $address "$(base64 -w0 "$1")" >"$info"
  kubectl create configmap cluster-info -n kube-public --from-file kubeconfig="$info" --dry-run=client -o yaml | kubectl replace -f - >/dev/null
}

# The container may have no cgroup controllers, hence the last two values.
write_values() {
  cat <<YAML
kubeVersion: $version
serverURL: $address:6443
token: $token
caCertHash: $(openssl x509 -pubkey -noout -in "$run/pki/ca.crt" | openssl pkey -pubin -outform der | sha256sum | cut -c1-64)
nodeLabels: {example.com/pool: blue}
nodeTaints: ["example.com/dedicated=db:NoSchedule"]
maxPods: 42
sshKeys:
  - |-
    $ssh_key
downloadMirror: $mirror
registryMirrors: {docker.io: ["$mirror/registry"]}
containerdVersion: v1.6.20
runcVersion: v1.1.5
cniVersion: v1.1.1
ignorePreflightErrors: [SystemVerification]
kubeletConfig: {cgroupsPerQOS: false, enforceNodeAllocatable: [], evictionHard: {nodefs.available: "0%"}}
YAML
}

# The kernel is the host's. The kubelet gets an empty log in place of its log, and files
# that already hold the values which it would otherwise have to set.
mock_kernel() {
  local dropin=$root/etc/systemd/system/kubelet.service.d setting key
  echo "L /dev/kmsg - - - - /dev/null" >"$root/etc/tmpfiles.d/kmsg.conf"
  mkdir -p "$dropin" "$root"/mock/{vm,kernel/keys}
  echo "[Service]" >"$dropin/mock.conf"
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    key=${setting%=*}
    echo "${setting#*=}" >"$root/mock/$key"
    echo "BindReadOnlyPaths=/mock/$key:/proc/sys/$key" >>"$dropin/mock.conf"
  done
}

boot() {
  local seed=$root/var/lib/cloud/seed/nocloud
  mkdir -p "$root" "$run/upper" "$run/overlay"
  mount -t overlay overlay -o "lowerdir=$base,upperdir=$run/upper,workdir=$run/overlay" "$root"
  mkdir -p "$seed"
  write_values | "$CLI" profile render osp-debian --offline --values - >"$seed/user-data"
  printf 'instance-id: worker\nlocal-hostname: worker\n' >"$seed/meta-data"
  # With the seed as its only source, cloud-init looks for no metadata service.
  printf 'datasource_list: [NoCloud]\nlocale: C.UTF-8\nnetwork: {config: disabled}\napt: {preserve_sources_list: true}\n' >"$root/etc/cloud/cloud.cfg.d/99-seed.cfg"
  echo "deb [trusted=yes] $mirror/debian ./" >"$root/etc/apt/sources.list"
  echo "127.0.0.1 localhost worker" >"$root/etc/hosts"
  : >"$root/etc/resolv.conf"
  : >"$root/etc/machine-id"
  mock_kernel
  # Of the kernel's parameters, only those of this network namespace are writable.
  SYSTEMD_NSPAWN_API_VFS_WRITABLE=network SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 systemd-nspawn --boot --quiet --directory "$root" --machine worker --register=no --keep-unit \
    --network-namespace-path /proc/1/ns/net --capability CAP_NET_ADMIN --resolv-conf off --link-journal no --console pipe \
    </dev/null >"$run/console.log" 2>&1 &
}

setup_said() {
  journalctl --directory "$root/var/log/journal" --no-pager >"$run/journal.log"
  grep -qF "$1" "$run/journal.log"
}

node_has() { [[ $(kubectl get node worker -o jsonpath="$1") == "$2" ]]; }

# isolated runs as the first process of the new namespaces.
isolated() {
  root=$run/root arch=$(dpkg --print-architecture) version=$(kubeadm version -o short)
  version=${version%%[-+]*}
  release=$run/mirror/dl.k8s.io/release/$version/bin/linux/$arch
  # shellcheck disable=SC2016 # The comment must reach the machine as it is written.
  ssh_key='ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHVzZXItZGF0YS10ZXN0LWtleS1ub3QtYS1yZWFsLTE "it'\''s" $(touch /injected) {{ .Token }}'
  mount -t tmpfs tmpfs /run
  mount -t sysfs sysfs /sys
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  ip link set lo up
  ip link add node0 type bridge
  ip address add $address/24 dev node0
  ip link set node0 up
  ip route add default dev node0

  build_mirror
  start_control_plane
  # The machine first meets a damaged download, and then a cluster with another CA.
  mv "$release/kubelet" "$release/kubelet.good"
  echo damaged >"$release/kubelet"
  publish_ca "$run/pki/front-proxy-ca.crt"
  boot

  await "cloud-init has finished" test -e "$root/var/lib/cloud/instances/worker/boot-finished"
  check "cloud-init reports no error" grep -qF '"errors": []' "$root/var/lib/cloud/data/result.json"
  check "the SSH key arrived as text" grep -qxF "$ssh_key" "$root/home/debian/.ssh/authorized_keys"
  await "a damaged kubelet is noticed" setup_said "kubelet: FAILED"
  check "the damaged kubelet was not installed" test ! -e "$root/opt/bin/kubelet"
  mv "$release/kubelet.good" "$release/kubelet"
  await "a cluster with another CA is refused" setup_said "none of the public keys"
  publish_ca "$run/pki/ca.crt"

  await "setup has finished" test -e "$root/var/lib/planwright/joined" -a ! -e "$root/etc/planwright/join.yaml"
  await "the Node runs the given kubelet" node_has '{.status.nodeInfo.kubeletVersion}' "$(kubelet --version | cut -d' ' -f2)"
  check "the Node has its label" node_has '{.metadata.labels.example\.com/pool}' blue
  check "the Node has its taint" node_has '{.spec.taints[?(@.key=="example.com/dedicated")].value}' db
  check "the kubelet took maxPods" node_has '{.status.capacity.pods}' 42
  # A network add-on would write this file.
  mkdir -p "$root/etc/cni/net.d"
  echo '{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}' \
    >"$root/etc/cni/net.d/10-pods.conflist"
  await "the Node is Ready" node_has '{.status.conditions[?(@.type=="Ready")].status}' True
  if setup_said $token || [[ -e $root/injected ]]; then
    echo "FAIL: the token was logged, or a value was run" >&2
    exit 1
  fi
  kubectl get nodes -o wide
}

case ${1:-} in
  --build-base) build_base; exit ;;
  --isolated) isolated; exit ;;
esac

mkdir -p "$WORK"
[[ -e $WORK/built ]] || nice unshare --mount --pid --fork hack/boot-profile.sh --build-base >"$WORK/debootstrap.log"
if [[ -z ${CLI:-} ]]; then
  export CLI=$WORK/kubectl-planwright
  go build -o "$CLI" ./cmd/kubectl-planwright
fi
for program in etcd kubeadm; do
  PATH=$(dirname "$(go run ./hack/cluster -which $program)"):$PATH
done
rm -rf "$run"
mkdir "$run"

# The machine's systemd gets a cgroup of its own, which is removed afterwards.
hierarchy=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)
cgroup=$hierarchy$(sed -n 's/^0:://p' /proc/self/cgroup)/boot-profile-$$
mkdir "$cgroup"
remove_cgroup() {
  echo 1 >"$cgroup/cgroup.kill"
  while grep -q 'populated 1' "$cgroup/cgroup.events"; do sleep 0.1; done
  find "$cgroup" -depth -type d -delete
}
trap remove_cgroup EXIT
(
  echo $BASHPID >"$cgroup/cgroup.procs"
  exec nice unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc hack/boot-profile.sh --isolated
)
