#!/usr/bin/env bash
# Regenerates deepcopy functions, pkg/generated and deploy/crds from pkg/apis.
# TOOLS_BIN is where the generators are built (default .cache/bin).
set -euo pipefail
cd "$(dirname "$0")/.."

bin=${TOOLS_BIN:-$PWD/.cache/bin}
module=planwright.dev/planwright
generated=$module/pkg/generated
apis=("$module/pkg/apis/kudo/v1beta1" "$module/pkg/apis/planwright/v1alpha1")

if [[ ! -x $bin/controller-gen ]] || ! cmp -s hack/tools/go.sum "$bin/generators.sum"; then
  GOBIN=$bin go -C hack/tools install tool
  cp hack/tools/go.sum "$bin/generators.sum"
fi

generate() {
  "$bin/$1" --go-header-file /dev/null "${@:2}"
}

rm -rf pkg/generated deploy/crds/*.yaml
find pkg/apis -name 'zz_generated.*' -delete

generate deepcopy-gen --output-file zz_generated.deepcopy.go "${apis[@]}"
generate applyconfiguration-gen \
  --output-dir pkg/generated/applyconfiguration --output-pkg "$generated/applyconfiguration" "${apis[@]}"
generate client-gen --clientset-name versioned \
  --input-base "$module/pkg/apis" --input kudo/v1beta1 --input planwright/v1alpha1 \
  --apply-configuration-package "$generated/applyconfiguration" \
  --output-dir pkg/generated/clientset --output-pkg "$generated/clientset"
generate lister-gen --output-dir pkg/generated/listers --output-pkg "$generated/listers" "${apis[@]}"
generate informer-gen \
  --versioned-clientset-package "$generated/clientset/versioned" --listers-package "$generated/listers" \
  --output-dir pkg/generated/informers --output-pkg "$generated/informers" "${apis[@]}"

"$bin/controller-gen" crd paths=./pkg/apis/... output:crd:dir=deploy/crds
