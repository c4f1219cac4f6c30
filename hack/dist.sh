#!/usr/bin/env bash
# The body of `make dist`, which sets VERSION and LDFLAGS.
#   PLATFORMS    which archives to build
#   RELEASE_URL  where the archives will be served, for the krew manifest
#   IMAGE        the image that install.yaml names
set -euo pipefail
cd "$(dirname "$0")/.."

platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}
release_url=${RELEASE_URL:-https://example.com/planwright/$VERSION}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf dist
mkdir dist

cat >dist/planwright.yaml <<EOF
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: planwright
spec:
  version: $VERSION
  shortDescription: Install applications and run their day-2 plans
  description: |
    Installs KUDO packages, and runs their upgrades, backups, restores and
    teardown as declared plans through the Planwright controller.
  caveats: |
    The cluster needs the controller: see 'kubectl planwright init --help'.
  platforms:
EOF

for platform in $platforms; do
  os=${platform%/*} arch=${platform#*/}
  name=planwright_${VERSION}_${os}_$arch
  if [[ $os == windows ]]; then
    programs=./cmd/kubectl-planwright cli=kubectl-planwright.exe archive=$name.zip pack=(zip -qX)
  else
    programs=./cmd/... cli=kubectl-planwright archive=$name.tar.gz pack=(tar -czf)
  fi
  echo "dist/$archive"
  GOOS=$os GOARCH=$arch go build -trimpath -ldflags "$LDFLAGS" -o "$stage/$name/" "$programs"
  cp LICENSE README.md "$stage/$name"
  (cd "$stage/$name" && "${pack[@]}" "$OLDPWD/dist/$archive" -- *)
  cat >>dist/planwright.yaml <<EOF
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: $release_url/$archive
      sha256: "$(shasum -a 256 "dist/$archive" | cut -d ' ' -f 1)"
      bin: $cli
EOF
done

if [[ -n ${IMAGE:-} ]]; then
  go run ./cmd/kubectl-planwright init --image "$IMAGE" --dry-run -o yaml >dist/install.yaml
else
  cp deploy/install.yaml dist
fi
(cd dist && shasum -a 256 -- * >"$stage/checksums.txt")
mv "$stage/checksums.txt" dist
