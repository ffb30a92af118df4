"""Where `load` puts a model. A stand-in records the moves, since the tests may have no GPU."""

import pytest
import torch
import transformers

import structgen
from structgen.backends.transformers import backend
from structgen.cli.main import main


@pytest.fixture
def loading(monkeypatch, quick_folder):
    """Loads with some devices present, and returns the dtype, the device map and the moves."""
    seen = {}

    class Weights:
        def to(self, device):
            seen["moves"].append(str(device))

    def from_pretrained(name, dtype, device_map=None, **options):
        seen.update(dtype=dtype, device_map=device_map, moves=[])
        return Weights()

    def load(present, capability=9, **options):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: present == "cuda")
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (capability, 0))
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: present == "mps")
        monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *_: True)
        backend._model_and_tokenizer(quick_folder, options.pop("device", None), options)
        return seen["dtype"], seen["device_map"], seen["moves"]

    config = transformers.AutoConfig.from_pretrained(quick_folder, dtype="bfloat16")
    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", lambda *_, **__: config)
    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", from_pretrained)
    return load


def test_the_best_device_is_used_in_a_fitting_dtype(loading):
    assert loading("cpu") == (torch.float32, None, [])
    assert loading("cuda") == ("auto", None, ["cuda"])
    assert loading("mps") == ("auto", None, ["mps"])
    assert loading("cuda", capability=7) == (torch.float16, None, ["cuda"])
    assert loading("cuda", device="cpu") == (torch.float32, None, [])
    assert loading("cuda", dtype="float32") == ("float32", None, ["cuda"])


def test_a_model_that_is_quantized_or_mapped_is_not_moved(loading):
    assert loading("cuda", load_in_8bit=True) == ("auto", {"": torch.device("cuda")}, [])
    assert loading("cuda", device_map="auto") == ("auto", "auto", [])


@pytest.mark.parametrize(
    "options", [{"device": "gpu"}, {"device": "cuda:99"}, {"device": "cpu", "device_map": "auto"}]
)
def test_a_device_that_can_t_be_used_is_refused_before_the_model_is_looked_for(options):
    with pytest.raises(structgen.UsageError, match="device"):
        structgen.load("no/such-model", **options)


def test_the_commands_take_a_device_and_a_dtype(quick_folder, monkeypatch, capsys):
    models, load = [], structgen.load
    monkeypatch.setattr(structgen, "load", lambda *a, **k: models.append(load(*a, **k)) or models[-1])
    command = ["generate", "Hi", "--regex", "[ab]", "--model", quick_folder, "--device", "cpu"]
    assert main([*command, "--dtype", "bfloat16", "--no-prefix-cache"]) == 0
    assert models[0]._core.network("a test").module.dtype == torch.bfloat16
    assert models[0]._core.forward("a test").prefixes._most_bytes == 0
    assert main([*command, "--backend", "vllm"]) != 0
    assert "--device and --no-prefix-cache are for transformers" in capsys.readouterr().err
