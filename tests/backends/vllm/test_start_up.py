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
    result = run(
        LOAD
        + "import sys; print([name for name in sys.modules if name.startswith(('structgen', '_structgen'))])",
        "",
    )
    assert result.stdout.splitlines()[-1] == "['_structgen_plugins']"


def test_a_vllm_that_does_not_fit_stops():
    changed = "import vllm; vllm.SamplingParams._validate_structured_outputs = lambda self, other: None\n"
    result = run(changed + LOAD, "1")
    assert result.returncode and "structgen does not fit vLLM" in result.stderr


def test_offline_with_speculative_drafts():
    drafts = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_min": 1, "prompt_lookup_max": 3}
    settings = VLLM_SETTINGS | {"speculative_config": drafts, "disable_log_stats": False}
    code = f"""
import json
from vllm import LLM, SamplingParams
from vllm.sampling_params import StructuredOutputsParams
schema = {{"type": "array", "items": {{"enum": [1, 2, 3]}}, "uniqueItems": True, "minItems": 3}}
params = SamplingParams(max_tokens=9, temperature=0, structured_outputs=StructuredOutputsParams(json=schema))
llm = LLM({SMALL_MODEL!r}, **{settings!r})
[result] = llm.generate("[1, 2, 1, 2, 1, 2] [1, 2, 1, 2, 1, 2] ", params)
accepted = [one.value for one in llm.get_metrics() if one.name == "vllm:spec_decode_num_accepted_tokens"]
print("result:", sorted(json.loads(result.outputs[0].text)), sum(accepted) > 0)"""
    result = run(code, "1")
    assert "result: [1, 2, 3] True" in result.stdout, result.stdout[-500:] + result.stderr[-2000:]
