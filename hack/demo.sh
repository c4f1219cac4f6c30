#!/usr/bin/env bash
# The body of `make demo`, which builds the programs first.
set -euo pipefail
cd "$(dirname "$0")/.."

say() { printf '\n%s\n' "$*"; }
show() {
  say "\$ $*"
  "$@"
}

kubectl=$(bin/tools/cluster -which kubectl)
extra_path=$PWD/bin
command -v kubectl >/dev/null || extra_path+=:$(dirname "$kubectl")
export PATH=$extra_path:$PATH KUBECONFIG=$PWD/.cache/demo/kubeconfig

say "Starting etcd, kube-apiserver, kube-controller-manager and the Planwright controller on loopback."
echo "The cluster has no node, so its pods are simulated: they turn ready, but run no container."
bin/tools/cluster -dir .cache/demo -stop
bin/tools/cluster -dir .cache/demo -controller bin/controller -simulate -detach >/dev/null

show kubectl planwright install ./examples/hello --instance hello --wait
show kubectl planwright update --instance hello -p message=Bonjour --wait
show kubectl planwright plan status --instance hello
show kubectl get instances,deployments,pods

say "The cluster is still up, with simulated pods. To carry on:"
printf '\n  export KUBECONFIG=%q\n  export PATH=%q:%s\n' "$KUBECONFIG" "$extra_path" "\$PATH"
say "Its logs are in .cache/demo. 'make demo-down' stops it."
