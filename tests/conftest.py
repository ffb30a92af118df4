import importlib.util
import itertools
import os
import sys
from types import SimpleNamespace

import pytest
from support import SMALL_MODEL, VLLM_SETTINGS

import structgen
from structgen.decoding.drafts import drafter

# Ray reads these when it is first imported, which other packages do too. With clusters across machines
# off, it takes the loopback address and looks for no other.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
# LiteLLM would fetch a price list when it is imported.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not importlib.import_module("torch").cuda.is_available():
        pytest.skip("there is no CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _steps_of_equal_cost():
    """A draft's length follows the clock. With this one, no test depends on how busy the machine is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drafter, "time", SimpleNamespace(perf_counter=itertools.count().__next__))
        yield


@pytest.fixture(scope="session")
def model():
    return structgen.load(SMALL_MODEL)


@pytest.fixture(scope="session")
def vllm_model():
    if not importlib.util.find_spec("vllm"):
        pytest.skip("vLLM is not installed; see make test-vllm")
    return structgen.load(
        SMALL_MODEL, backend="vllm", worker_extension_cls="vllm_worker.Extension", **VLLM_SETTINGS
    )


@pytest.fixture(scope="session")
def gguf_file(tmp_path_factory):
    pytest.importorskip("llama_cpp", reason="llama-cpp-python is not installed; see make test-llama-cpp")
    from checkpoints import write_gguf

    return write_gguf(tmp_path_factory.mktemp("gguf") / "model.gguf")


@pytest.fixture(scope="session")
def llama_cpp_model(gguf_file):
    return structgen.load(gguf_file, backend="llama.cpp", n_ctx=2048, n_threads=1, n_threads_batch=1)


@pytest.fixture
def tensorrt_driver(monkeypatch):
    import tensorrt_driver

    monkeypatch.setitem(sys.modules, "tensorrt_llm", tensorrt_driver)
    return tensorrt_driver


@pytest.fixture(scope="session")
def _tensorrt_models():
    return {}


@pytest.fixture(params=["driver", "real"])
def tensorrt_model(request, _tensorrt_models):
    return _tensorrt_model(request, request.param, _tensorrt_models)


def _tensorrt_model(request, kind, known):
    if kind == "driver":
        request.getfixturevalue("tensorrt_driver")
    elif not importlib.util.find_spec("tensorrt_llm"):
        pytest.skip("TensorRT-LLM is not installed; it needs an NVIDIA GPU")
    if kind not in known:
        known[kind] = structgen.load(SMALL_MODEL, backend="tensorrt-llm", max_seq_len=512)
    return known[kind]


@pytest.fixture(
    params=[
        "transformers",
        pytest.param("vllm", marks=pytest.mark.vllm),
        pytest.param("llama_cpp", marks=pytest.mark.llama_cpp),
        "driver",
        "real",
    ]
)
def any_model(request, _tensorrt_models):
    """On each backend. The last two are TensorRT-LLM."""
    if request.param in ("driver", "real"):
        return _tensorrt_model(request, request.param, _tensorrt_models)
    return request.getfixturevalue("model" if request.param == "transformers" else f"{request.param}_model")


@pytest.fixture(scope="session")
def quick_folder(tmp_path_factory):
    """A model with a real tokenizer and random weights, which is quick. Its outputs follow its prompts."""
    import torch
    import transformers

    folder, config = tmp_path_factory.mktemp("quick"), transformers.AutoConfig.from_pretrained(SMALL_MODEL)
    sizes = {"hidden_size": 18, "head_dim": 2, "intermediate_size": 16, "num_hidden_layers": 1}
    config.update(sizes | {"initializer_range": 1.0, "max_position_embeddings": 512})
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(SMALL_MODEL).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def quick_model(quick_folder):
    return structgen.load(quick_folder)
