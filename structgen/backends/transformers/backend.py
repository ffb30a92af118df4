"""A transformers model as a backend."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from structgen.backends.base import Completion, Messages, Request, require
from structgen.backends.transformers.processor import TransformersLogitsProcessor
from structgen.errors import ModelError, UsageError
from structgen.guides.vocabulary import Vocabulary

_BATCH_ROWS = 8
_HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "trust_remote_code", "subfolder")
# A checkpoint's own decoding settings would otherwise apply unasked.
_PLAIN_DECODING = {
    "num_beams": 1,
    "num_return_sequences": 1,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    "return_dict_in_generate": False,
}


def load(name: str | os.PathLike[str], **options: Any) -> TransformersBackend:
    torch = require("torch", "transformers")
    transformers = require("transformers", "transformers")
    hub = {key: options[key] for key in _HUB_OPTIONS if key in options}
    try:
        config = transformers.AutoConfig.from_pretrained(name, **hub)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **hub)
        loader = (
            transformers.AutoModelForSeq2SeqLM
            if config.is_encoder_decoder
            else transformers.AutoModelForCausalLM
        )
        if not options.keys() & {"dtype", "torch_dtype"}:  # half precision is slow on most CPUs
            options["dtype"] = "auto" if torch.cuda.is_available() else torch.float32
        model = loader.from_pretrained(name, **options)
    except Exception as error:  # the hub and each model class raise errors of their own
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise ModelError(
            f"can't load the model {os.fspath(name)!r}: {reason[:300]}\n"
            "Give the name of a language model on the Hugging Face Hub, or a folder that holds one."
        ) from error
    if torch.cuda.is_available() and "device_map" not in options:
        model.to("cuda")
    return TransformersBackend(model, tokenizer)


class TransformersBackend:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        if not hasattr(model, "generate") or not hasattr(model, "generation_config"):
            raise ModelError(
                f"a {type(model).__name__} can't generate. Load the model with AutoModelForCausalLM."
            )
        self.model, self.tokenizer = model.eval(), tokenizer
        config = model.config.get_text_config(decoder=True)
        stops = model.generation_config.eos_token_id
        ends = [getattr(tokenizer, "eos_token_id", None), *(stops if isinstance(stops, list) else [stops])]
        self.vocabulary = Vocabulary.from_tokenizer(
            tokenizer, eos_token_ids=[end for end in ends if end is not None], size=config.vocab_size
        )
        self.context_window: int | None = getattr(config, "max_position_embeddings", None)
        self.shares_window = not model.config.is_encoder_decoder

    def encode(self, prompt: str | Messages) -> list[int]:
        tokenizer = self.tokenizer
        if not getattr(tokenizer, "chat_template", None):
            if not isinstance(prompt, str):
                raise UsageError("this model has no chat template, so it can't take messages. Pass a string.")
            ids: list[int] = tokenizer(prompt, verbose=False)["input_ids"]
            return ids or [tokenizer.bos_token_id or self.vocabulary.eos_token_ids[0]]
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
        try:
            text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        except Exception as error:  # templates raise what they like
            raise UsageError(f"the model's chat template rejects the messages: {error}") from error
        return list(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        import torch

        completions = []
        with torch.random.fork_rng(enabled=requests[0].seed is not None):
            if requests[0].seed is not None:
                torch.manual_seed(requests[0].seed)
            for group in self._groups(requests):
                completions += self._generate(group)
        return completions

    def _groups(self, requests: Sequence[Request]) -> list[list[Request]]:
        """Rows are padded to one length and run for one budget, which must fit the window together."""
        groups: list[list[Request]] = []
        for request in requests:
            if groups and len(groups[-1]) < _BATCH_ROWS and groups[-1][0].max_tokens == request.max_tokens:
                groups[-1].append(request)
            else:
                groups.append([request])
        return groups

    def _generate(self, requests: list[Request]) -> list[Completion]:
        import torch

        first, ends = requests[0], self.vocabulary.eos_token_ids
        width = max(len(request.prompt) for request in requests)
        input_ids = torch.full((len(requests), width), ends[0])
        attention_mask = torch.zeros_like(input_ids)
        for row, request in enumerate(requests):
            columns = (
                slice(width - len(request.prompt), width)
                if self.shares_window
                else slice(len(request.prompt))
            )
            input_ids[row, columns], attention_mask[row, columns] = torch.tensor(request.prompt), 1
        processor = first.guide and TransformersLogitsProcessor([first.guide] * len(requests))
        if processor:
            processor._warns = False
        sampling = {"temperature": first.temperature, "top_k": 0, "top_p": 1.0} if first.temperature else {}
        output = self.model.generate(
            input_ids=input_ids.to(self.model.device),
            attention_mask=attention_mask.to(self.model.device),
            logits_processor=[processor] if processor else None,
            max_new_tokens=first.max_tokens,
            eos_token_id=list(ends),
            pad_token_id=ends[0],
            do_sample=bool(sampling),
            **sampling,
            **_PLAIN_DECODING,
        )
        start = processor._local.run.start if processor else width if self.shares_window else 1
        completions = []
        for row, tokens in enumerate(output[:, start:].tolist()):
            end = next((at for at, token in enumerate(tokens) if token in ends), None)
            forced = processor and processor._was_forced(row, tokens)
            completions.append(
                Completion(tokens, "length")
                if end is None
                else Completion(tokens[: end + 1], "budget" if forced else "stop")
            )
        return completions
