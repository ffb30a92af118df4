#!/usr/bin/env bash
# Usage: install.sh PYTHON, where PYTHON has the build package. Tests what is committed.
set -euo pipefail
python=$1
checkout=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$checkout" source
"$python" -m build --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }
"$python" -m venv venv
venv/bin/pip install --quiet --upgrade pip  # older ones misread "name[extra] @ git+file://..."
venv/bin/pip install --quiet torch==2.13.0

for source in "file://$scratch"/dist/$(cd dist && echo *.whl) "file://$scratch"/dist/$(cd dist && echo *.tar.gz) \
  "git+file://$scratch/source"; do
  venv/bin/pip install --quiet --disable-pip-version-check --no-cache-dir "structgen[transformers] @ $source"
  answer=$(venv/bin/structgen generate "What is the capital of France?" --choice Paris --choice Oslo \
    --model HuggingFaceTB/SmolLM2-135M-Instruct)
  echo "${source##*/}: $answer"
  [ "$answer" = Paris ]
  venv/bin/structgen check --grammar sql "select 1"
  venv/bin/pip uninstall --quiet --yes structgen
done
