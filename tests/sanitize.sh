#!/usr/bin/env bash
# Builds the kernel with GCC's sanitizers, in an environment of its own, and runs the tests that need no model.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=build/sanitize
"${PYTHON:-python3}" -m venv $venv

run() {
  local sanitizers=$1 runtime=$2
  shift 2
  $venv/bin/pip install --quiet --disable-pip-version-check pytest pytest-xdist interegular . \
    -Ccmake.define.STRUCTGEN_SANITIZE="$sanitizers"
  # Python is not built with the sanitizers, so their runtime is loaded first. So is libstdc++, which the
  # runtime needs for exceptions.
  # ThreadSanitizer needs a fixed address layout, which setarch gives. Its hook on thread-local storage
  # guesses glibc's layout from an address, and dies when it guesses wrong. Turning it off hides no race.
  # A fixed hash seed makes both processes give the tests the same names.
  setarch -R env LD_PRELOAD="$(c++ -print-file-name="$runtime") $(c++ -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=halt_on_error=1:intercept_tls_get_addr=0 \
    OPENBLAS_NUM_THREADS=1 PYTHONMALLOC=malloc PYTHONHASHSEED=0 \
    $venv/bin/python $venv/bin/pytest -q --capture=sys "$@"
}

# The ignored tests need other engines or transformers.
run address,undefined libasan.so --numprocesses 2 \
  tests/kernel tests/compilers tests/guides/test_{check,logits,matcher}.py \
  --ignore=tests/compilers/{test_structural_tags,tools/test_formats,grammar/test_dialects}.py
# ThreadSanitizer can't follow a forked process, so the tests that fork are left out.
run thread libtsan.so tests/kernel/runtime/test_cache.py tests/guides/test_matcher.py -k "not forked"
