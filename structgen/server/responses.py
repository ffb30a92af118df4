"""The reply of `/v1/responses`, and its streamed events, in OpenAI's shapes."""

from __future__ import annotations

import copy
import itertools
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from structgen.generation.interface import Output
from structgen.server.choices import Change, findings, is_cut_off, new_id
from structgen.server.plans import Plan
from structgen.server.refusals import RefusalError
from structgen.server.response_body import ResponseBody

Event = dict[str, Any]
_ECHOED = (
    "instructions",
    "max_output_tokens",
    "parallel_tool_calls",
    "tool_choice",
    "tools",
    "temperature",
    "top_p",
)
# The type of the item that each kind of change adds to, and the name of its events.
_ITEMS = {"thought": "reasoning", "text": "message", "call": "function_call", "arguments": "function_call"}
_EVENTS = {
    "reasoning": "reasoning_text",
    "message": "output_text",
    "function_call": "function_call_arguments",
}


class ResponseWriter:
    """It implements `Writer`. The events build the response's items, so a whole reply is made by them too."""

    def __init__(self, body: ResponseBody, plan: Plan, model_name: str) -> None:
        self._plan, self._numbers = plan, itertools.count()
        self._items: list[Event] = []
        # The last item's text is kept in pieces until the item is done.
        self._pieces: list[str] | None = None
        self._response: Event = {
            "id": new_id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model_name,
            "status": "in_progress",
            "output": self._items,
            "error": None,
            "incomplete_details": None,
            "usage": None,
            "store": False,
            "text": {"format": body.text.format or {"type": "text"}},
            **{name: getattr(body, name) for name in _ECHOED},
        }

    def _event(self, name: str, /, **fields: Any) -> Event:
        return {"type": f"response.{name}", "sequence_number": next(self._numbers), **copy.deepcopy(fields)}

    def _about_item(self, name: str, /, **fields: Any) -> Event:
        item = self._items[-1]
        if name.startswith("output_item"):
            return self._event(name, output_index=len(self._items) - 1, item=item)
        if item["type"] != "function_call":
            fields["content_index"] = 0
        if name.startswith("output_text"):
            fields["logprobs"] = []
        return self._event(name, output_index=len(self._items) - 1, item_id=item["id"], **fields)

    def first_events(self) -> list[Event]:
        return [self._event(name, response=self._response) for name in ("created", "in_progress")]

    def events(self, index: int, changes: Iterable[Change]) -> Iterator[Event]:
        for kind, text in changes:
            if kind == "call" or self._pieces is None or self._items[-1]["type"] != _ITEMS[kind]:
                yield from self._close_item()
                yield from self._open_item(_ITEMS[kind], text)
            if kind != "call":
                assert self._pieces is not None
                self._pieces.append(text)
                yield self._about_item(f"{_EVENTS[_ITEMS[kind]]}.delta", delta=text)

    def _open_item(self, kind: str, name: str = "") -> Iterator[Event]:
        own: dict[str, Event] = {
            "reasoning": {"id": new_id("rs"), "summary": [], "content": []},
            "message": {"id": new_id("msg"), "role": "assistant", "content": []},
            "function_call": {"id": new_id("fc"), "call_id": new_id("call"), "name": name, "arguments": ""},
        }
        self._items.append(item := {"type": kind, "status": "in_progress", **own[kind]})
        self._pieces = []
        yield self._about_item("output_item.added")
        if kind != "function_call":
            part = {"type": _EVENTS[kind], "text": ""}
            item["content"].append(part | {"annotations": [], "logprobs": []} if kind == "message" else part)
            yield self._about_item("content_part.added", part=item["content"][0])

    def _close_item(self, status: str = "completed") -> Iterator[Event]:
        if self._pieces is None:
            return
        item, text, self._pieces = self._items[-1], "".join(self._pieces), None
        done, item["status"] = f"{_EVENTS[item['type']]}.done", status
        if item["type"] == "function_call":
            item["arguments"] = text
            yield self._about_item(done, name=item["name"], arguments=text)
        else:
            item["content"][0]["text"] = text
            yield self._about_item(done, text=text)
            yield self._about_item("content_part.done", part=item["content"][0])
        yield self._about_item("output_item.done")

    def last_events(self, index: int, output: Output) -> Iterator[Event]:
        if all(item["type"] == "reasoning" for item in self._items):
            # Clients expect a message or a call in every response, even if its text is empty.
            yield from self._close_item()
            yield from self._open_item("message")
        status = "incomplete" if is_cut_off(self._plan, output) else "completed"
        yield from self._close_item(status)
        read, written = len(output.request.prompt), len(output.token_ids)
        self._response |= findings(self._plan, output) | {
            "status": status,
            "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
            "usage": {
                "input_tokens": read,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": output.thought_length()},
                "total_tokens": read + written,
            },
        }

    def final_events(self, outputs: Sequence[Output]) -> list[Event]:
        return [self._event(self._response["status"], response=self._response)]

    def error_event(self, refusal: RefusalError) -> Event:
        # OpenAI's client raises for any event that has the key "error".
        details = {"message": str(refusal), "param": refusal.param, "code": refusal.code}
        return {"type": "error", "sequence_number": next(self._numbers), **details, **refusal.body()}

    def encode(self, events: Iterable[Event], is_last: bool) -> str:
        return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)

    def whole(self, outputs: Sequence[Output]) -> Event:
        return self._response
