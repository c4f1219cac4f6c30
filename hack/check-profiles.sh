#!/usr/bin/env bash
# Runs cloud-init's and Ignition's validators, shellcheck and kubeadm on the default profiles.
# Needs Debian, with the packages that .ci/run lists for it.
set -euo pipefail
cd "$(dirname "$0")/.."

# cloud-init is unpacked and not installed, or it would set this machine up at its next boot.
dir=$PWD/.cache/cloud-init
if [[ ! -d $dir ]]; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  mkdir -p .cache
  (cd "$scratch" && apt-get download -qq cloud-init)
  dpkg-deb --extract "$scratch"/*.deb "$dir.partial"
  mv "$dir.partial" "$dir"
fi
kubeadm=$(go run ./hack/cluster -which kubeadm)

# The validators get no network: some releases of cloud-init look for a data source even here.
PATH=$dir/usr/bin:${kubeadm%/*}:$PATH PYTHONPATH=$dir/usr/lib/python3/dist-packages \
  go test -count=1 -tags validators -exec 'unshare --map-root-user --net' "$@" ./test/profiles
