"""Brings a conversation's earlier calls and their results into the form that a model's template reads."""

from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from structgen.compilers.interface import written_arguments
from structgen.compilers.tools.constraint import ToolCall, ToolReply
from structgen.compilers.tools.formats import Format
from structgen.errors import UsageError
from structgen.prompts.messages import is_list_of_parts, users_text, with_text_added
from structgen.prompts.template import CallHabits

Message = dict[str, Any]


def as_message(item: Any) -> Any:
    """A `ToolReply` as the assistant's message. Anything else stays as it is."""
    if not isinstance(item, ToolReply):
        return item
    return {"role": "assistant", "content": item.text, **({"tool_calls": item.calls} if item.calls else {})}


def has_calls(messages: Iterable[Message]) -> bool:
    return any(message["role"] == "tool" or message.get("tool_calls") for message in messages)


def _json_data(value: Any, what: str) -> Any:
    import pydantic_core  # This import is late because Pydantic takes long to load.

    try:
        return pydantic_core.to_jsonable_python(value)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{what} can't be written as JSON: {error}\nPass it as a string.") from None


def _read_call(call: Any) -> ToolCall:
    """A call with its arguments as JSON data. A string that holds no JSON stays as it is."""
    if isinstance(call, ToolCall):
        name, arguments, call_id = call.name, written_arguments(call) or call.arguments, call.id
    else:
        try:
            function = call.get("function", call)
            name, arguments, call_id = function["name"], function["arguments"], call.get("id")
        except (AttributeError, KeyError, TypeError):
            raise UsageError(
                'a call in "tool_calls" is a ToolCall, or {"function": {"name": ..., "arguments": {...}}}'
            ) from None
    if isinstance(arguments, str):
        with contextlib.suppress(ValueError, RecursionError):
            arguments = json.loads(arguments or "{}")
    return ToolCall(name, _json_data(arguments, f"the arguments of {name}"), call_id)


def _with_readable_result(message: Message, kept_types: tuple[type, ...]) -> Message:
    result = message.get("content", "")
    if isinstance(result, str) or is_list_of_parts(result):
        return message
    data = _json_data(result, "a tool's result")
    return {
        **message,
        "content": data if isinstance(data, kept_types) else json.dumps(data, ensure_ascii=False),
    }


def as_plain_text(messages: Iterable[Message], call_format: Format, after_results: str) -> Iterator[Message]:
    """Calls and results as ordinary messages, for a template that can't write them.

    Some templates insist that the roles take turns. So the results of one reply become one message, which
    takes in a message of the user's that follows them.
    """
    results_text = ""
    for message, results in _turns(messages):
        if results_text and message["role"] == "user":
            message = with_text_added(message, before=f"{results_text}\n\n")
        elif results_text:
            yield {"role": "user", "content": f"{results_text}\n{after_results}".rstrip("\n")}
        if calls := [*map(_read_call, message.get("tool_calls") or ())]:
            text = call_format.write((call.name, call.arguments) for call in calls)
            rest = {key: value for key, value in message.items() if key != "tool_calls"}
            yield with_text_added(rest, after=("\n" if message.get("content") else "") + text)
        elif message:
            yield message
        texts = [users_text([_as_user(result)]) for _, result in _with_their_calls(calls, results)]
        results_text = "\n".join(f"The tool returned: {text}" for text in texts)
    if results_text:
        yield {"role": "user", "content": f"{results_text}\n{after_results}".rstrip("\n")}


def _as_user(result: Message) -> Message:
    return {"role": "user", "content": _with_readable_result(result, ()).get("content", "")}


def for_template(messages: Iterable[Message], habits: CallHabits) -> Iterator[Message]:
    """The messages with ids, arguments and results that the template accepts."""
    numbers = itertools.count()
    for message, results in _turns(messages):
        calls = [*map(_read_call, message.get("tool_calls") or ())]
        entries = [_entry(call, next(numbers), habits) for call in calls]
        readable = [_with_readable_result(result, habits.result_types) for result in results]
        answers = [
            (index, _answering(result, entries[index]) if index < len(calls) else result)
            for index, result in _with_their_calls(calls, readable)
        ]
        if not calls or habits.takes_several_calls:
            yield from [_calling(message, entries)] if calls else filter(None, [message])
            yield from (result for _, result in answers)
            continue
        for number, entry in enumerate(entries):
            yield _calling({"role": "assistant"} if number else message, [entry])
            yield from (result for index, result in answers if min(index, len(calls) - 1) == number)


def _turns(messages: Iterable[Message]) -> list[tuple[Message, list[Message]]]:
    """Each message that is no result, with the results that follow it. The first message is empty."""
    turns: list[tuple[Message, list[Message]]] = [({}, [])]
    for message in messages:
        if message["role"] == "tool":
            turns[-1][1].append(message)
        else:
            turns.append((message, []))
    return turns


def _with_their_calls(calls: list[ToolCall], results: list[Message]) -> list[tuple[int, Message]]:
    """Each result after the index of its call, in the calls' order, since many templates show no ids.

    Results that name no call's id take the other calls in turn. Any that are left have an index past the end.
    """
    by_id = {call.id: index for index, call in enumerate(calls) if call.id}
    named = [by_id.pop(str(result.get("tool_call_id")), None) for result in results]
    others = (index for index in itertools.count() if index not in named)
    indexes = [next(others) if index is None else index for index in named]
    return sorted(zip(indexes, results, strict=True), key=lambda pair: pair[0])


def _entry(call: ToolCall, number: int, habits: CallHabits) -> Message:
    arguments = call.arguments
    if habits.wants_arguments_as_text and isinstance(arguments, Mapping):
        arguments = json.dumps(arguments, ensure_ascii=False)
    call_id = habits.format.call_id(call.id, call.name, number)
    return {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _answering(result: Message, entry: Message) -> Message:
    return {"name": entry["function"]["name"], **result, "tool_call_id": entry["id"]}


def _calling(message: Message, entries: list[Message]) -> Message:
    calling = {**message, "content": message.get("content") or "", "tool_calls": entries}
    # The template of gpt-oss refuses calls that have both a text and a thought. Others read another key too.
    if calling["content"] and "reasoning_content" in calling:
        calling.pop("thinking", None)
    return calling
