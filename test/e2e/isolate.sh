#!/usr/bin/env bash
# Runs a command in network, mount and PID namespaces that are fit for a kubelet.
# Nothing in them has a route out, and every process and mount ends with the command.
# The logs stay in bin/e2e.
set -euo pipefail
self=$(realpath "$0")

outside() {
  if [[ $(uname) != Linux || $EUID != 0 ]]; then
    echo "The end-to-end tests run a kubelet, so they need Linux and root." >&2
    exit 1
  fi
  E2E_LOGS=$(realpath -m "$(dirname "$self")/../../bin/e2e")
  E2E_SCRATCH=$(mktemp -d /tmp/planwright-e2e-XXXXXX)
  export E2E_LOGS E2E_SCRATCH
  trap clean_up EXIT
  rm -rf "$E2E_LOGS"
  mkdir -p "$E2E_LOGS"
  unshare --net --mount --uts --pid --fork --kill-child --mount-proc "$self" "$@"
}

# Control groups belong to no namespace, so those of the killed containers would stay.
clean_up() {
  shopt -s nullglob
  for container in "$E2E_SCRATCH"/containerd/io.containerd.grpc.v1.cri/{containers,sandboxes}/*; do
    rmdir /sys/fs/cgroup/{.,*}/k8s.io/"${container##*/}" 2>/dev/null || true
  done
  rm -rf "$E2E_SCRATCH"
}

inside() {
  mount --make-rshared /
  mount -t tmpfs tmpfs /run
  mount --bind "$E2E_LOGS" /var/log
  mkdir "$E2E_SCRATCH"/{upper,work}
  mount -t overlay overlay -o "lowerdir=/var/lib,upperdir=$E2E_SCRATCH/upper,workdir=$E2E_SCRATCH/work" /var/lib

  # The kubelet would change these settings for the whole machine. It gets copies to change instead.
  for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_maxkeys,keys/root_maxbytes}; do
    cat "/proc/sys/$setting" >"/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
  done

  # This shell stays as process 1, to reap the orphans that containerd leaves.
  "$@" &
  wait $!
}

if [[ $$ == 1 && -n ${E2E_SCRATCH:-} ]]; then inside "$@"; else outside "$@"; fi
