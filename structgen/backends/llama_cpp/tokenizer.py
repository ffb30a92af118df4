"""A GGUF file's tokenizer and chat template."""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Mapping
from typing import Any, NoReturn

import jinja2.sandbox

from structgen.prompts.tokenizer import Messages

# transformers has a tag that only marks the assistant's text for training.
_GENERATION_TAG = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")


def _raise(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _environment() -> jinja2.Environment:
    """Templates are written for transformers. llama-cpp-python's renderer escapes their JSON for HTML."""
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = lambda value, **options: json.dumps(
        value, **{"ensure_ascii": False, **options}
    )
    environment.globals["raise_exception"] = _raise
    environment.globals["strftime_now"] = lambda form: datetime.datetime.now().strftime(form)
    return environment


class LlamaTokenizer:
    """A `Tokenizer` over a `llama_cpp.Llama`."""

    def __init__(self, llama: Any) -> None:
        self._llama, self.chat_template = llama, str(llama.metadata.get("tokenizer.chat_template", ""))
        self.has_chats = bool(self.chat_template)
        self.start_token: int | None = llama.token_bos() if llama.token_bos() >= 0 else None
        marks = {"bos_token": llama.token_bos(), "eos_token": llama.token_eos()}
        self._variables = {name: self._name_of(token) for name, token in marks.items()}
        self._template: jinja2.Template | None = None

    def _name_of(self, token: int) -> str:
        return str(self._llama.detokenize([token], special=True).decode()) if token >= 0 else ""

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        return list(self._llama.tokenize(text.encode(), add_bos=add_special_tokens, special=True))

    def render_chat(self, messages: Messages, variables: Mapping[str, Any]) -> str:
        if self._template is None:
            source = _GENERATION_TAG.sub(r"\1\2with\3", self.chat_template)
            self._template = _environment().from_string(source)
        defaults = {"add_generation_prompt": True, "tools": None, **self._variables}
        return self._template.render({**defaults, **variables, "messages": messages})
