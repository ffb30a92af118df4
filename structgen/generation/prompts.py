"""A prompt as tokens, with the schema or the tools shown to the model."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from structgen.backends.base import Messages
from structgen.backends.prompter import Prompter
from structgen.compilers.base import Constraint
from structgen.compilers.constraints import JsonSchema
from structgen.compilers.schema.documents import subschemas
from structgen.compilers.tools.constraint import Tools
from structgen.compilers.tools.formats import FORMATS, Format
from structgen.errors import UsageError

Prompt: TypeAlias = str | Messages | Iterable[int]


class PromptWriter:
    """What it shows goes first, so that the prompts of one constraint share it as a prefix."""

    def __init__(
        self, prompter: Prompter, shown: Constraint | None = None, only_fields: bool = False
    ) -> None:
        self._prompter, self._note = prompter, ""
        self._knows_tools = "tools" in prompter.chat_template
        self._tools: list[dict[str, Any]] | None = None
        self._format = shown._format if isinstance(shown, Tools) else FORMATS["json"]
        if isinstance(shown, JsonSchema):
            schema = shown._described()
            self._note = (
                only_fields and _fields_note(schema)
            ) or f"Answer in JSON that fits this schema:\n{_dumps(schema)}"
        elif isinstance(shown, Tools) and self._knows_tools:
            self._tools = shown._described()
        elif isinstance(shown, Tools):
            listed = "\n".join(_dumps(tool["function"]) for tool in shown._described())
            example = self._format.write("tool_name", {"argument": "value"})
            self._note = f"You have these tools:\n{listed}\n\nTo call one, write:\n{example}"

    def encode(self, prompt: Prompt) -> list[int]:
        """Token ids are taken as they are."""
        if isinstance(prompt, str):
            if not self._prompter.chat_template:
                return self._prompter.encode_plain(f"{self._note}\n\n{prompt}" if self._note else prompt)
            return self._encode_chat([{"role": "user", "content": prompt}])
        is_list = isinstance(prompt, Iterable) and not isinstance(prompt, Mapping | bytes)
        items: list[Any] = list(prompt) if is_list else []
        if items and all(isinstance(item, Mapping) and "role" in item for item in items):
            return self._encode_chat(items)
        if items and all(hasattr(item, "__index__") for item in items):
            return [self._prompter.vocabulary._checked_id(item) for item in items]
        raise UsageError(
            f"a prompt is a string, a list of chat messages or a list of token ids, not {prompt!r:.80}"
        )

    def _encode_chat(self, messages: list[Any]) -> list[int]:
        if not self._knows_tools:
            messages = [_as_plain_text(message, self._format) for message in messages]
        if not self._note:
            return self._prompter.encode_chat(messages, self._tools)
        first, *others = messages
        if first["role"] == "system":
            return self._prompter.encode_chat([_joined(first, after=f"\n\n{self._note}"), *others])
        with contextlib.suppress(UsageError):  # some templates have no system role
            if "system" in self._prompter.chat_template:
                return self._prompter.encode_chat([{"role": "system", "content": self._note}, *messages])
        return self._prompter.encode_chat([_joined(first, before=f"{self._note}\n\n"), *others])


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _fields_note(schema: Any) -> str:
    """What the mask can't tell the model: the keys to come, and what they mean. Empty if there are none."""
    if not isinstance(schema, dict) or not isinstance(keys := schema.get("properties"), dict) or not keys:
        return ""

    # In brackets, since a small model would copy "key: description" as the key's value.
    def described(name: str, part: Any) -> str:
        description = part.get("description") if isinstance(part, dict) else None
        return f"{name} ({description})" if isinstance(description, str) else name

    lines = [str(schema.get("description") or "")]
    lines.append(f"Answer in JSON with these keys: {', '.join(map(described, keys, keys.values()))}")
    parts, deeper = [(schema, "")], []
    for part, name in parts:  # which grows meanwhile
        for inner, steps in subschemas(part):
            parts.append((inner, str(steps[-1]) if isinstance(steps[-1], str) and steps[1:] else name))
            is_listed = part is schema and steps[0] == "properties"
            deeper += [described(parts[-1][1], inner)] * ("description" in inner and not is_listed)
    return "\n".join(filter(None, [*lines, f"Inside them: {', '.join(deeper)}" * bool(deeper)]))


def _joined(message: Any, before: str = "", after: str = "") -> dict[str, Any]:
    content = message.get("content") or ""
    if isinstance(content, str):
        return {**message, "content": before + content + after}
    parts = [{"type": "text", "text": before}, *content, {"type": "text", "text": after}]
    return {**message, "content": [part for part in parts if part.get("text") != ""]}


def _as_plain_text(message: Any, form: Format) -> Any:
    """For a template that knows no tools, and would drop their calls."""
    if message["role"] == "tool":
        return _joined({**message, "role": "user"}, before="The tool returned: ")
    try:
        functions = [call.get("function", call) for call in message.get("tool_calls") or ()]
        calls = form.separator.join(form.write(call["name"], call["arguments"]) for call in functions)
    except (AttributeError, KeyError, TypeError):
        raise UsageError(
            'a call in "tool_calls" is {"function": {"name": ..., "arguments": {...}}}'
        ) from None
    return _joined(message, after="\n" * bool(message.get("content")) + calls) if calls else message
