"""Tiny models with random weights, on a vocabulary small enough to list every output."""

import threading

import torch
import transformers
from tokenizers import Tokenizer, decoders, models

import structgen
from structgen.decoding import torch_batch
from structgen.guides.device_logits import apply_on_device

PIECES = ["<eos>", "a", "b", "c", "ab", "bc", "abc", "Ã", "©"]  # the last two are the bytes of "é"
_SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
_GROUPED = _SIZES | {"num_key_value_heads": 1, "head_dim": 8, "max_position_embeddings": 2048}
_LONG_ROPE = {
    "rope_type": "longrope",
    "short_factor": [1.0] * 4,
    "long_factor": [5.0] * 4,
    "factor": 4.0,
}
_LLAMA_4 = {"attention_chunk_size": 5, "floor_scale": 3, "attn_scale": 1.0, "no_rope_layers": [1, 0]}
_LLAMA_4 |= {"intermediate_size_mlp": 16, "num_local_experts": 2}
_LINEAR = {f"linear_{part}_head_dim": 4 for part in ("key", "value")}
_LINEAR |= {f"linear_num_{part}_heads": 2 for part in ("key", "value")}
CONFIGS = {
    "llama": _GROUPED,
    "mistral": _GROUPED | {"sliding_window": 4},
    "gemma3_text": _GROUPED | {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]},
    "qwen2": _GROUPED,
    "phi3": _GROUPED | {"original_max_position_embeddings": 12, "rope_parameters": _LONG_ROPE},
    "llama4_text": _GROUPED | _LLAMA_4,
    "qwen3_5_text": _GROUPED | _LINEAR | {"layer_types": ["linear_attention", "full_attention"]},
    "lfm2": _GROUPED | {"layer_types": ["conv", "full_attention"], "block_multiple_of": 8},
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2},
    "bloom": {"hidden_size": 16, "n_layer": 2, "n_head": 2},
    "mamba": {"hidden_size": 16, "num_hidden_layers": 2},
    "t5": {
        "d_model": 16,
        "d_ff": 16,
        "d_kv": 8,
        "num_layers": 1,
        "num_heads": 2,
        "decoder_start_token_id": 0,
    },
}


def tiny_parts(kind="llama"):
    core = Tokenizer(
        models.BPE({piece: at for at, piece in enumerate(PIECES)}, [("a", "b"), ("ab", "c"), ("b", "c")])
    )
    core.decoder = decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<eos>")
    ends = dict.fromkeys(["eos_token_id", "bos_token_id", "pad_token_id"], 0)
    spread = {} if kind == "t5" else {"initializer_range": 0.3}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(PIECES), **ends, **spread, **CONFIGS[kind]
    )
    torch.manual_seed(0)
    auto = transformers.AutoModelForSeq2SeqLM if kind == "t5" else transformers.AutoModelForCausalLM
    return auto.from_config(config).eval(), tokenizer


def tiny_model(kind="llama", **options):
    return structgen.from_transformers(*tiny_parts(kind), **options)


def wait_until_idle():
    for thread in threading.enumerate():
        if thread.name == "structgen":
            thread.join()


class _Reads(torch.overrides.TorchFunctionMode):
    """Counts the calls that would wait for a GPU, because they need a tensor's values on the host."""

    NAMES = (
        "cpu",
        "numpy",
        "item",
        "tolist",
        "nonzero",
        "__bool__",
        "__int__",
        "__float__",
        "__index__",
        "__array__",
    )

    def __init__(self):
        super().__init__()
        self.count, self._on_the_host = 0, None

    def __torch_function__(self, function, types, arguments=(), options=None):
        result, name = function(*arguments, **options or {}), getattr(function, "__name__", "")
        self.count += name in self.NAMES and arguments[0] is not self._on_the_host
        if name == "cpu":
            self._on_the_host = result
        return result


def spy_on_reads(core, monkeypatch):
    """The number of reads from the device in each step from now on. Masks go on as they do on a GPU."""
    loop, counts = core.connection.loop, []
    step = loop._step

    def counted(batch):
        counts.append(0)
        with _Reads() as reads:
            step(batch)
        counts[-1] = reads.count

    monkeypatch.setattr(loop, "_step", counted)
    monkeypatch.setattr(torch_batch, "apply_mask", apply_on_device)
    return counts
