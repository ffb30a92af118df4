"""The replies of `/v1/completions` and `/v1/chat/completions`, and their chunks, in OpenAI's shapes."""

from __future__ import annotations

import itertools
import json
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from structgen.generation.interface import Output
from structgen.guides.interface import tokens_of
from structgen.guides.vocabulary import Vocabulary
from structgen.server.bodies import ChatBody
from structgen.server.choices import Change, findings, is_cut_off, new_id
from structgen.server.plans import Plan
from structgen.server.refusals import RefusalError

# JSON has no minus infinity, and OpenAI writes this in its place.
_LEAST_LOGPROB = -9999.0
# Clients read a thought from the first of these keys or from the second.
_THOUGHT_KEYS = ("reasoning_content", "reasoning")


@dataclass
class _Message:
    """What one choice has written so far."""

    thought: str = ""
    text: str = ""
    calls: list[dict[str, Any]] = field(default_factory=list)

    def add(self, change: Change) -> dict[str, Any]:
        """Returns the change as a chat's delta."""
        kind, text = change
        if kind == "thought":
            self.thought += text
            return dict.fromkeys(_THOUGHT_KEYS, text)
        if kind == "text":
            self.text += text
            return {"content": text}
        if kind == "call":
            head = {"id": new_id("call"), "type": "function"}
            self.calls.append(head | {"function": {"name": text, "arguments": ""}})
            delta = head | {"function": {"name": text, "arguments": ""}}
        else:
            self.calls[-1]["function"]["arguments"] += text
            delta = {"function": {"arguments": text}}
        return {"tool_calls": [{"index": len(self.calls) - 1, **delta}]}

    def whole(self) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": self.text, "refusal": None}
        if self.calls:
            message |= {"content": self.text or None, "tool_calls": self.calls}
        return message | (dict.fromkeys(_THOUGHT_KEYS, self.thought) if self.thought else {})


class CompletionWriter:
    """It implements `Writer`."""

    def __init__(self, plan: Plan, model_name: str, vocabulary: Vocabulary) -> None:
        self._plan, self._tokens = plan, tokens_of(vocabulary)
        self._is_chat = isinstance(plan.body, ChatBody)
        prefix = "chatcmpl" if self._is_chat else "cmpl"
        self._head = {"id": f"{prefix}-{uuid.uuid4().hex}", "created": int(time.time()), "model": model_name}
        self._messages = [_Message() for _ in plan.requests]

    def _wrapped(self, choices: list[dict[str, Any]], **more: Any) -> dict[str, Any]:
        kind = "text_completion"
        if self._is_chat:
            kind = "chat.completion.chunk" if self._plan.body.stream else "chat.completion"
        return {**self._head, "object": kind, "choices": choices, **more}

    def _usage(self, outputs: Sequence[Output]) -> dict[str, int]:
        read = sum(len(request.prompt) for request in self._plan.requests[:: self._plan.body.n])
        written = sum(len(output.token_ids) for output in outputs)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def _ending(self, index: int, output: Output) -> dict[str, Any]:
        # The `parse` of OpenAI's client raises on "length", so a valid reply never has that reason.
        reason = "length" if is_cut_off(self._plan, output) else "stop"
        return {
            "index": index,
            "logprobs": None if self._plan.body.alternatives() is None else self._logprobs(output),
            "finish_reason": "tool_calls" if self._messages[index].calls else reason,
            **findings(self._plan, output),
        }

    def _entry(self, token: int, logprob: float) -> dict[str, Any]:
        data = self._tokens.shown(token) or self._tokens.names.get(token, "").encode()
        return {
            "token": data.decode(errors="replace"),
            "logprob": max(logprob, _LEAST_LOGPROB),
            "bytes": list(data),
        }

    def _logprobs(self, output: Output) -> dict[str, Any]:
        places = itertools.zip_longest(output.token_ids, output.logprobs, output.alternatives)
        entries = [
            self._entry(token, logprob) | {"top_logprobs": [self._entry(*pair) for pair in others or ()]}
            for token, logprob, others in places
            if token not in self._tokens.ends
        ]
        if self._is_chat:
            return {"content": entries, "refusal": None}
        tokens = [entry["token"] for entry in entries]
        return {
            "tokens": tokens,
            "token_logprobs": [entry["logprob"] for entry in entries],
            "top_logprobs": [
                {e["token"]: e["logprob"] for e in [*entry["top_logprobs"], entry]} for entry in entries
            ],
            "text_offset": [0, *itertools.accumulate(map(len, tokens))][:-1],
        }

    def whole(self, outputs: Sequence[Output]) -> dict[str, Any]:
        choices = [
            self._ending(index, output)
            | ({"message": message.whole()} if self._is_chat else {"text": message.text})
            for index, (output, message) in enumerate(zip(outputs, self._messages, strict=True))
        ]
        return self._wrapped(choices, usage=self._usage(outputs))

    def _chunk(self, index: int, delta: dict[str, Any], ending: Any = None) -> dict[str, Any]:
        choice = ending or {"index": index, "logprobs": None, "finish_reason": None}
        return self._wrapped(
            [choice | ({"delta": delta} if self._is_chat else {"text": delta.get("content", "")})]
        )

    def first_events(self) -> list[dict[str, Any]]:
        """A chat's stream opens each choice with its role."""
        delta = {"role": "assistant"} | ({} if self._plan.outputs.tools else {"content": ""})
        return [self._chunk(index, delta) for index in range(len(self._messages)) if self._is_chat]

    def events(self, index: int, changes: Iterable[Change]) -> Iterator[dict[str, Any]]:
        for change in changes:
            yield self._chunk(index, self._messages[index].add(change))

    def last_events(self, index: int, output: Output) -> list[dict[str, Any]]:
        return [self._chunk(index, {}, self._ending(index, output))] if self._plan.body.stream else []

    def final_events(self, outputs: Sequence[Output]) -> list[dict[str, Any]]:
        wants_usage = self._plan.body.stream_options.include_usage
        return [self._wrapped([], usage=self._usage(outputs))] if wants_usage else []

    def error_event(self, refusal: RefusalError) -> dict[str, Any]:
        return refusal.body()

    def encode(self, events: Iterable[dict[str, Any]], is_last: bool) -> str:
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return f"{text}data: [DONE]\n\n" if is_last else text
