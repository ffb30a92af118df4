#!/usr/bin/env bash
# Usage: vllm.sh RIG. Runs `make test-vllm` on a CPU build of vLLM, which RIG/setup.sh makes once.
set -euo pipefail
rig=$(realpath "$1")
cd "$(dirname "$0")/.."
cache=${XDG_CACHE_HOME:-$HOME/.cache}/structgen/vllm-rig
recipe=$(cat "$rig"/*.sh | sha256sum)
if [ "$(cat "$cache/recipe" 2>/dev/null)" != "$recipe" ]; then
  rm -rf "$cache"
  bash "$rig/setup.sh" "$cache"
  echo "$recipe" >"$cache/recipe"
fi
source "$rig/env.sh"
make test-vllm PYTHON="$cache/venv/bin/python"
