"""A prompt as tokens, with the schema shown to the model."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from structgen.backends.base import Messages, Prompter
from structgen.compilers.constraints import Constraint, JsonSchema
from structgen.compilers.schema.documents import subschemas
from structgen.errors import UsageError

Prompt: TypeAlias = str | Messages | Iterable[int]


def schema_note(constraint: Constraint | None) -> str:
    """It goes before the user's text, so that prompts with one schema share it as a prefix."""
    if not isinstance(constraint, JsonSchema):
        return ""
    # A type's own schema names its formats, where the one that is enforced spells them out.
    schema = constraint._adapter.json_schema() if constraint._adapter else json.loads(constraint._text)
    pending = [(schema, "")] if isinstance(schema, dict) else []
    while pending:
        part, key = pending.pop()
        if str(part.get("title")).lower() == key.replace("_", " ").lower():  # Pydantic repeats each name
            del part["title"]
        pending += [(inner, str(steps[-1])) for inner, steps in subschemas(part)]
    return f"Answer in JSON that fits this schema:\n{json.dumps(schema, ensure_ascii=False)}\n\n"


def encode(prompter: Prompter, prompt: Prompt, note: str = "") -> list[int]:
    """Token ids are taken as they are, with no note."""
    if isinstance(prompt, str):
        return prompter.encode_prompt(note + prompt)
    items: list[Any] = (
        list(prompt) if isinstance(prompt, Iterable) and not isinstance(prompt, Mapping | bytes) else []
    )
    if items and all(isinstance(item, Mapping) and "role" in item for item in items):
        return prompter.encode_prompt(_with_note(items, note) if note else items)
    if items and all(hasattr(item, "__index__") for item in items):
        return [prompter.vocabulary._checked_id(item) for item in items]
    raise UsageError(
        f"a prompt is a string, a list of chat messages or a list of token ids, not {prompt!r:.80}"
    )


def _with_note(messages: list[Any], note: str) -> list[Any]:
    at = next((at for at in reversed(range(len(messages))) if messages[at]["role"] == "user"), None)
    if at is None:
        return [*messages, {"role": "user", "content": note.strip()}]
    content = messages[at].get("content") or ""
    content = note + content if isinstance(content, str) else [{"type": "text", "text": note}, *content]
    return [*messages[:at], {**messages[at], "content": content}, *messages[at + 1 :]]
