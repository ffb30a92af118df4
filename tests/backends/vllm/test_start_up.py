"""What loading the plug-in does to a real vLLM."""

import os
import subprocess
import sys

import pytest
from support import SMALL_MODEL, VLLM_SETTINGS

pytestmark = pytest.mark.vllm
LOAD = "import vllm.plugins; vllm.plugins.load_general_plugins()\n"


def run(code, setting):
    pytest.importorskip("vllm", reason="vLLM is not installed; see make test-vllm")
    environment = os.environ | {"STRUCTGEN_VLLM": setting}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


def test_without_the_setting_vllm_does_not_even_import_structgen():
    result = run(LOAD + "import sys; print([name for name in sys.modules if 'structgen' in name])", "")
    assert result.stdout.splitlines()[-1] == "['_structgen_plugins']"


def test_a_vllm_that_does_not_fit_stops():
    changed = "import vllm; vllm.SamplingParams._validate_structured_outputs = lambda self, other: None\n"
    result = run(changed + LOAD, "1")
    assert result.returncode and "structgen does not fit vLLM" in result.stderr


def test_offline():
    code = f"""
from vllm import LLM, SamplingParams
from vllm.sampling_params import StructuredOutputsParams
schema = {{"type": "array", "items": {{"enum": [1, 2]}}, "uniqueItems": True, "minItems": 2}}
params = SamplingParams(max_tokens=6, structured_outputs=StructuredOutputsParams(json=schema))
[result] = LLM({SMALL_MODEL!r}, **{VLLM_SETTINGS!r}).generate("Ones: [1, 1, 1], ", params)
print("sorted:", sorted(__import__("json").loads(result.outputs[0].text)))"""
    result = run(code, "1")
    assert "sorted: [1, 2]" in result.stdout, result.stderr[-2000:]
