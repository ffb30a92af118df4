"""The formats in which the families of models write a tool call."""

from __future__ import annotations

import json
from typing import Any, NamedTuple


class Format(NamedTuple):
    """How one family of models writes its calls. A call is a JSON object, which tags may surround."""

    arguments_key: str  # This key follows "name" in a call.
    separator: str  # This text stands between two calls.
    # Without tags, a call opens where an object starts with the key "name".
    opening_tag: str = ""
    closing_tag: str = ""
    herald: str = ""  # This special token may stand first in a reply that consists of calls.

    def write(self, name: str, arguments: Any) -> str:
        """The text of one call, as a model of this family would write it."""
        call = json.dumps({"name": name, self.arguments_key: arguments}, ensure_ascii=False)
        return "\n".join(filter(None, [self.opening_tag, call, self.closing_tag]))


FORMATS = {
    "json": Format("arguments", "\n"),
    "hermes": Format("arguments", "\n", "<tool_call>", "</tool_call>"),
    "llama3": Format("parameters", "; ", herald="<|python_tag|>"),
}


def format_for(chat_template: str) -> str:
    """The name of the format that a model's chat template suggests."""
    if FORMATS["hermes"].opening_tag in chat_template:
        return "hermes"
    return "llama3" if "ipython" in chat_template else "json"
