# Every target sets up what it needs, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet
KERNEL_SOURCES = $(wildcard structgen/kernel/*/*)

.PHONY: demo test lint sanitize fuzz bench test-install test-vllm test-sglang test-llama-cpp test-ray test-gpu clean

demo: $(VENV)/structgen.stamp
	$(BIN)/python examples/typed_call.py

# Both processes must give the tests the same names, some of which show a set. Each gets one thread, since
# torch's threads spin while they wait for a core. Many tests start Python, which is quicker with bytecode.
test: $(VENV)/dev.stamp
	$(BIN)/python -m compileall -q structgen
	PYTHONHASHSEED=0 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m "not llama_cpp and not ray"

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(KERNEL_SOURCES)
	$(BIN)/mypy --strict

# This runs the kernel's tests under AddressSanitizer and UBSan, and its threads under ThreadSanitizer.
sanitize:
	PYTHON=$(PYTHON) tests/sanitize.sh

# Installs a wheel, an sdist and a git URL outside the checkout, and runs the command from each.
test-install: $(VENV)/dev.stamp
	tests/install.sh $(abspath $(BIN))/python

# In any environment that has vLLM: make test-vllm PYTHON=its/python
test-vllm:
	$(PYTHON) -m pip install --quiet --editable . pytest openai
	$(PYTHON) -m pytest -m vllm tests/backends tests/test_docs.py

# In any environment that has SGLang: make test-sglang PYTHON=its/python. tests/sglang.sh makes one for a CPU.
test-sglang:
	$(PYTHON) -m pip install --quiet --editable . pytest openai
	$(PYTHON) -m pytest -m sglang tests/backends

# The first run compiles llama.cpp, which takes some minutes.
test-llama-cpp: $(VENV)/dev.stamp
	$(PIP) llama-cpp-python
	$(BIN)/pytest -m llama_cpp tests/backends tests/test_docs.py

# This starts a cluster of three nodes on the loopback address.
test-ray: $(VENV)/dev.stamp
	$(BIN)/pytest -m ray tests/extraction

# This needs CUDA, and downloads no model.
test-gpu: $(VENV)/structgen.stamp
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch finds no CUDA device")'
	$(PIP) pytest
	$(BIN)/pytest -m gpu tests/guides/test_torch_logits.py tests/backends/transformers/test_on_a_device.py
	$(BIN)/python benchmarks/loop.py --device cuda --parts batches long-prompt prose

SECONDS ?= 120
fuzz: $(VENV)/dev.stamp
	$(PIP) atheris
	for target in regex schema json_text grammar rows; do \
	  $(BIN)/python tests/fuzz.py $$target -max_total_time=$(SECONDS) || exit; done

# make bench MASKBENCH=folder LIMIT=1500
bench: $(VENV)/bench.stamp
	$(BIN)/python benchmarks/compare.py $(MASKBENCH) $(if $(LIMIT),--limit $(LIMIT)) --chart build/speed.svg
	$(BIN)/python benchmarks/features.py $(MASKBENCH)
	$(BIN)/python benchmarks/grammars.py
	$(BIN)/python benchmarks/tools.py
	$(BIN)/python benchmarks/quotes.py
	$(BIN)/python benchmarks/updates.py
	$(BIN)/python benchmarks/hooks.py
	$(BIN)/python benchmarks/loop.py --parts batches memory

clean:
	rm -rf $(VENV) build dist

$(VENV)/python.stamp:
	$(PYTHON) -m venv $(VENV)
	$(PIP) "pip>=25.1"
	$(PIP) torch==2.13.0
	touch $@

$(VENV)/structgen.stamp: $(VENV)/python.stamp pyproject.toml CMakeLists.txt $(KERNEL_SOURCES)
	$(PIP) --editable ".[transformers]"
	touch $@

# llama-models is needed only for Llama's vocabulary and its calls, and trl only for its chat templates.
$(VENV)/dev.stamp: $(VENV)/structgen.stamp
	$(PIP) --group dev
	$(PIP) --no-deps llama-models trl
	touch $@

$(VENV)/bench.stamp: $(VENV)/dev.stamp
	$(PIP) --group bench
	touch $@
