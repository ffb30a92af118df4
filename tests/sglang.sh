#!/usr/bin/env bash
# Runs `make test-sglang` on a CPU, in an environment that is made once. SGLang's own requirements need CUDA,
# so it is installed without them, beside those that its CPU engine imports.
set -euo pipefail
cd "$(dirname "$0")/.."
cache=${XDG_CACHE_HOME:-$HOME/.cache}/structgen/sglang-rig
recipe=$(cat tests/sglang.sh tests/sglang_on_cpu/*.py | sha256sum)
if [ "$(cat "$cache/recipe" 2>/dev/null)" != "$recipe" ]; then
  "${PYTHON:-python3}" -m venv "$cache/venv"
  pip="$cache/venv/bin/python -m pip install --quiet"
  $pip torch==2.13.0 transformers==5.19.0 xgrammar==0.2.9 aiohttp anthropic blake3 compressed-tensors dill \
    distro einops fastapi gguf IPython meteorjson mistral_common msgspec numba openai openai-harmony orjson \
    partial_json_parser pillow prometheus-client psutil pybase64 python-multipart pyzmq requests scipy \
    sentencepiece setproctitle soundfile tiktoken triton uvicorn uvloop xxhash zstandard
  $pip --no-deps sglang==1.0.1 torchvision
  packages=$(echo "$cache"/venv/lib/python*/site-packages)
  cp tests/sglang_on_cpu/sgl_kernel.py "$packages"
  # This build of torchvision fails to register its operators beside a CPU's torch, and no test uses them.
  : >"$packages/torchvision/_meta_registrations.py"
  echo "$recipe" >"$cache/recipe"
fi
export SGLANG_USE_CPU_ENGINE=1 SGLANG_HOST_IP=127.0.0.1 GLOO_SOCKET_IFNAME=lo TORCHDYNAMO_DISABLE=1
make test-sglang PYTHON="$cache/venv/bin/python"
