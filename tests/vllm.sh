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
# The rig builds only the AVX2 kernels. On a CPU with AVX-512, vLLM looks for them under other names.
for kernels in "$cache"/venv/lib/python*/site-packages/vllm/_C_AVX2.abi3.so; do
  for name in _C _C_AVX512; do
    [ -e "${kernels%/*}/$name.abi3.so" ] || ln -s _C_AVX2.abi3.so "${kernels%/*}/$name.abi3.so"
  done
done
source "$rig/env.sh"
make test-vllm PYTHON="$cache/venv/bin/python"
