"""Reads the messages of a chat, and the input items of a response, into the form that prompts take."""

from __future__ import annotations

from typing import Any

from structgen.generation.interface import THOUGHT_KEYS
from structgen.server.refusals import RefusalError

Message = dict[str, Any]


def _text_of(content: Any, param: str) -> str:
    """The text of a string, or of a list of parts. An assistant's refusal is text like any other."""
    parts = content if isinstance(content, list) else [{"text": content or ""}]
    texts = [part.get("text", part.get("refusal")) if isinstance(part, dict) else None for part in parts]
    if not all(isinstance(text, str) for text in texts):
        raise RefusalError(f"{param} holds something that is not text, and only text is served", param)
    return "\n".join(map(str, texts))


def read_message(message: Message, param: str) -> Message:
    """A message whose content is one text. Its calls and its thought are kept."""
    role = message.get("role")
    if role not in ("system", "developer", "user", "assistant", "tool"):
        raise RefusalError(f"{param} has the unknown role {role!r:.40}", f"{param}.role")
    plain: Message = {
        "role": "system" if role == "developer" else role,
        "content": _text_of(message.get("content") or message.get("refusal"), f"{param}.content"),
    }
    plain |= {key: message[key] for key in ("name", "tool_call_id") if isinstance(message.get(key), str)}
    thoughts = [message[key] for key in THOUGHT_KEYS if message.get(key) and isinstance(message[key], str)]
    if thoughts and role == "assistant":
        plain |= dict.fromkeys(THOUGHT_KEYS, thoughts[0])
    try:
        calls = [_call(call.get("id"), call["function"], param) for call in message.get("tool_calls") or ()]
    except (KeyError, TypeError, AttributeError):
        raise RefusalError(f"a call in {param} lacks its function", f"{param}.tool_calls") from None
    return {**plain, "tool_calls": calls} if calls else plain


def read_messages(messages: list[Message]) -> list[Message]:
    """The messages of a chat. Its first system messages become one, since many templates take no more."""
    read = [read_message(message, f"messages[{number}]") for number, message in enumerate(messages)]
    while len(read) > 1 and read[0]["role"] == read[1]["role"] == "system":
        read[:2] = [{"role": "system", "content": f"{read[0]['content']}\n\n{read[1]['content']}"}]
    return read


def _call(call_id: Any, function: Message, param: str) -> Message:
    if not isinstance(function.get("name"), str) or "arguments" not in function:
        raise RefusalError(f"a call in {param} lacks its function's name or arguments", f"{param}.tool_calls")
    called = {"name": function["name"], "arguments": function["arguments"]}
    return {"id": call_id if isinstance(call_id, str) else None, "type": "function", "function": called}


def messages_of_items(instructions: str | None, items: list[Message]) -> list[Message]:
    """The conversation of a request to `/v1/responses`. The items of one reply become one message."""
    messages: list[Message] = [{"role": "system", "content": instructions}] if instructions else []
    for number, item in enumerate(items):
        message = _message_of_item(item, f"input[{number}]")
        last: Message = messages[-1] if messages else {"role": None}
        if last["role"] == message["role"] == "assistant":
            content = "\n\n".join(filter(None, [last["content"], message["content"]]))
            calls = [*last.get("tool_calls", ()), *message.get("tool_calls", ())]
            last |= message | {"content": content} | ({"tool_calls": calls} if calls else {})
        else:
            messages.append(message)
    return messages


def _message_of_item(item: Message, param: str) -> Message:
    match item.get("type") or ("message" if "role" in item else "item_reference"):
        case "message":
            return read_message(item, param)
        case "reasoning":
            thought = _text_of(item.get("content") or item.get("summary"), f"{param}.content")
            return read_message({"role": "assistant", "reasoning": thought}, param)
        case "function_call":
            return {
                "role": "assistant",
                "content": "",
                "tool_calls": [_call(item.get("call_id"), item, param)],
            }
        case "function_call_output":
            output = _text_of(item.get("output"), f"{param}.output")
            return read_message(
                {"role": "tool", "tool_call_id": item.get("call_id"), "content": output}, param
            )
        case "item_reference":
            raise RefusalError(
                f"{param} is an item_reference, but this server stores nothing. Send the item.", param
            )
        case kind:
            raise RefusalError(f"{param} has the type {kind!r:.40}, which this server does not take", param)
