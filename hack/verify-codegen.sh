#!/usr/bin/env bash
# Runs `make generate` in a scratch copy, and fails if that changes, adds or removes a file.
set -euo pipefail
cd "$(dirname "$0")/.."

export TOOLS_BIN=${TOOLS_BIN:-$PWD/.cache/bin}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir "$scratch/committed"
tar -c --exclude ./.git --exclude ./.cache --exclude ./bin --exclude ./dist . | tar -x -C "$scratch/committed"
cp -R "$scratch/committed" "$scratch/generated"
make -s -C "$scratch/generated" generate

cd "$scratch"
if ! diff -ru committed generated; then
  echo "Generated files are stale. Run 'make generate' and commit the result." >&2
  exit 1
fi
echo "Generated files are up to date."
