"""Brings chat messages into the form that a model's template reads."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from structgen.errors import UnsupportedError, UsageError
from structgen.prompts.prompter import Prompter

# A template that understands a list of parts looks up each part's text.
_READS_PARTS = re.compile(r"""\.text\b|\[['"]text['"]\]""")
_PART_KEYS = {"type", "text", "annotations", "cache_control"}


def with_readable_content(message: Any, number: int, prompter: Prompter) -> Any:
    """The message, with a list of text parts joined if the template would print that list as it is.

    A part that is not text is refused, since the model would answer without having seen it.
    """
    parts = message.get("content")
    # A tool's result may be any JSON data, such as records that have a "type".
    if message["role"] == "tool" and not is_list_of_parts(parts):
        return message
    if not isinstance(parts, list | tuple) or not all(map(_is_part, parts)):
        return message
    for part in parts:
        if not isinstance(part.get("text"), str):
            raise UnsupportedError(
                f"message {number} has a part of type {part['type']!r:.40}, but structgen gives a model "
                "only text, and no image, audio or video.\nLeave that part out."
            )
    text = "".join(part["text"] for part in parts)
    if not _READS_PARTS.search(prompter.chat_template):
        return {**message, "content": "\n".join(part["text"] for part in parts)}
    if prompter.names_a_special_token(text):
        # The name may be split between two parts, and it can be kept as text only where it is whole.
        return {**message, "content": [{"type": "text", "text": text}]}
    return message


def users_text(prompt: Any) -> str:
    """The text that quotes come from by default: the prompt, or the last message of the user's."""
    if isinstance(prompt, str):
        return prompt
    messages = prompt if isinstance(prompt, list | tuple) else ()
    own = [message for message in messages if isinstance(message, Mapping) and message.get("role") == "user"]
    content = own[-1].get("content") if own else None
    if isinstance(content, list | tuple) and all(map(_is_part, content)):
        return "\n".join(str(part.get("text", "")) for part in content)
    if not isinstance(content, str):
        raise UsageError("the output has quotes, but the prompt has no text of the user's. Give source=text.")
    return content


def is_list_of_parts(content: Any) -> bool:
    """Whether a message's content is parts of text, and not other data."""
    if not isinstance(content, list | tuple) or not content:
        return False
    return all(
        _is_part(part)
        and part["type"] == "text"
        and isinstance(part.get("text"), str)
        and part.keys() <= _PART_KEYS
        for part in content
    )


def _is_part(item: Any) -> bool:
    return isinstance(item, Mapping) and "type" in item


def with_text_added(message: Any, before: str = "", after: str = "") -> dict[str, Any]:
    content = message.get("content") or ""
    if isinstance(content, str):
        return {**message, "content": before + content + after}
    first = [{"type": "text", "text": before}] if before else []
    last = [{"type": "text", "text": after}] if after else []
    return {**message, "content": [*first, *content, *last]}
