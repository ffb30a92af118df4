"""The small model in other forms."""

import json
from pathlib import Path

from support import SMALL_MODEL

_LAYER_NAMES = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    **{f"self_attn.{name}_proj": f"attn_{name}" for name in "qkv"},
    "self_attn.o_proj": "attn_output",
    **{f"mlp.{name}_proj": f"ffn_{name}" for name in ("gate", "up", "down")},
}
_AGENT_TAGS = {
    "<repo_name>": "<think>",
    "<reponame>": "</think>",
    "<file_sep>": "<tool_call>",
    "<filename>": "</tool_call>",
}
_AGENT_TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n{% if enable_thinking %}<think>\n{% else %}<think></think>{% endif %}"
)


def _snapshot():
    from huggingface_hub import snapshot_download

    return Path(
        snapshot_download(SMALL_MODEL, allow_patterns=["*.json", "model.safetensors"], ignore_patterns="*/*")
    )


def write_agent_model(folder):
    """The hosts' parsers need tokens for thoughts and calls, so four unused ones get those names."""
    source = _snapshot()
    for name in ("config.json", "generation_config.json", "model.safetensors"):
        (folder / name).symlink_to(source / name)
    text = (source / "tokenizer.json").read_text("utf-8")
    for old, new in _AGENT_TAGS.items():
        text = text.replace(old, new)
    tokenizer = json.loads(text)
    for token in tokenizer["added_tokens"]:
        token["special"] = token["content"] not in _AGENT_TAGS.values()
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|im_end|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"chat_template": _AGENT_TEMPLATE}))
    return str(folder)


def write_gguf(path):
    """Its weights are exact, so that llama.cpp's results can be compared with those of transformers."""
    import gguf
    from safetensors.torch import load_file

    source, writer = _snapshot(), gguf.GGUFWriter(path, "llama")
    config, tokenizer, settings = (
        json.loads((source / f"{name}.json").read_text("utf-8"))
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    ids, specials = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens := sorted(ids, key=ids.get))
    writer.add_token_types([gguf.TokenType["CONTROL" if token in specials else "NORMAL"] for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])
    weights = {
        name: tensor.float().numpy() for name, tensor in load_file(source / "model.safetensors").items()
    }
    writer.add_tensor("token_embd.weight", weights["model.embed_tokens.weight"])
    writer.add_tensor("output_norm.weight", weights["model.norm.weight"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for layer in range(config["num_hidden_layers"]):
        for theirs, ours in _LAYER_NAMES.items():
            tensor = weights[f"model.layers.{layer}.{theirs}.weight"]
            if ours in ("attn_q", "attn_k"):
                # llama.cpp rotates neighbouring rows, where transformers rotates the two halves of a head.
                tensor = (
                    tensor.reshape(-1, 2, half_head, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
                )
            writer.add_tensor(f"blk.{layer}.{ours}.weight", tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
