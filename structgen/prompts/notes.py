"""The texts that tell a model about the schema, the tools, the labels or a rejected answer."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from structgen.compilers.tools.formats import Format


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def schema_note(schema: Any) -> str:
    return f"Answer in JSON that fits this schema:\n{_dumps(schema)}"


def tools_note(definitions: list[dict[str, Any]], call_format: Format) -> str:
    """The tools and a sample call, for a chat template that has no place for tools."""
    listed = "\n".join(_dumps(tool["function"]) for tool in definitions)
    example = call_format.write([("tool_name", {"argument": "value"})])
    return f"You have these tools:\n{listed}\n\nTo call one, write:\n{example}"


def result_note(answer_note: str | None) -> str:
    """Without this after a tool's result, a small model only makes the same call again."""
    if answer_note is None:
        return "If that is all you need, answer the question in words."
    return f"If that is all you need, call no tool. {answer_note}"


def labels_note(labels: Mapping[str, str | None]) -> str:
    """The labels to classify a text with, and what they mean."""
    lines = [f"- {label}: {meaning}" if meaning else f"- {label}" for label, meaning in labels.items()]
    return "\n".join(['Classify the text. Answer in JSON with the key "category", which is one of:', *lines])


def label_answer(label: str) -> str:
    """A small model would hardly ever answer with a bare label, so its odds for one are mostly noise."""
    return _dumps({"category": label})


def retry_note(complaints: list[str]) -> str:
    """What a validator found wrong with the model's last answer."""
    return "\n".join(["That answer was rejected:", *complaints, "Answer again, and correct this."])
