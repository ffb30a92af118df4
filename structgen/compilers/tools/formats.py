"""How each family of models writes a call."""

from __future__ import annotations

import json
from typing import Any, NamedTuple


class Format(NamedTuple):
    arguments_key: str
    separator: str
    # Without tags, a call opens where an object starts with the key "name".
    opening_tag: str = ""
    closing_tag: str = ""
    herald: str = ""  # a token that may stand first in a reply of calls

    def write(self, name: str, arguments: Any) -> str:
        call = json.dumps({"name": name, self.arguments_key: arguments}, ensure_ascii=False)
        return "\n".join(filter(None, [self.opening_tag, call, self.closing_tag]))


FORMATS = {
    "json": Format("arguments", "\n"),
    "hermes": Format("arguments", "\n", "<tool_call>", "</tool_call>"),
    "llama3": Format("parameters", "; ", herald="<|python_tag|>"),
}


def format_for(chat_template: str) -> str:
    if FORMATS["hermes"].opening_tag in chat_template:
        return "hermes"
    return "llama3" if "ipython" in chat_template else "json"
