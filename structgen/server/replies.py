"""Replies and their streamed chunks, in OpenAI's shapes."""

from __future__ import annotations

import itertools
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from structgen.compilers.interface import split_calls
from structgen.compilers.tools.prose import ProseReader
from structgen.generation.interface import Output, forced_pointers
from structgen.guides.interface import tokens_of
from structgen.guides.vocabulary import Vocabulary
from structgen.server.bodies import ChatBody
from structgen.server.plans import Plan

# JSON has no minus infinity, and OpenAI writes this in its place.
_LEAST_LOGPROB = -9999.0


class Reply:
    """Writes the reply to one plan, either whole or as chunks."""

    def __init__(self, plan: Plan, model_name: str, vocabulary: Vocabulary) -> None:
        self._plan, self._tokens = plan, tokens_of(vocabulary)
        self._is_chat = isinstance(plan.body, ChatBody)
        prefix = "chatcmpl" if self._is_chat else "cmpl"
        self._head = {"id": f"{prefix}-{uuid.uuid4().hex}", "created": int(time.time()), "model": model_name}
        self._readers = [ProseReader(plan.tools) for _ in plan.requests] if plan.tools else []
        # This counts the characters of each choice that have been streamed.
        self._sent = [0] * len(plan.requests)

    def _wrapped(self, choices: list[dict[str, Any]], **more: Any) -> dict[str, Any]:
        kind = "text_completion"
        if self._is_chat:
            kind = "chat.completion.chunk" if self._plan.body.stream else "chat.completion"
        return {**self._head, "object": kind, "choices": choices, **more}

    def _usage(self, outputs: Sequence[Output]) -> dict[str, int]:
        read = sum(len(request.prompt) for request in self._plan.requests[:: self._plan.body.n])
        written = sum(len(output.token_ids) for output in outputs)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def _content(self, output: Output) -> tuple[str, list[dict[str, Any]]]:
        tools = self._plan.tools_in(output.token_ids)
        text, calls = split_calls(tools, output.text) if tools else (output.text, [])
        return text, [
            {
                "id": f"call_{uuid.uuid4().hex[:24]}",
                "type": "function",
                "function": {"name": name, "arguments": part},
            }
            for name, part in calls
        ]

    def _ending(self, index: int, output: Output, has_calls: bool) -> dict[str, Any]:
        # The `parse` of OpenAI's client raises on "length", so a valid reply never has that reason.
        reason = "length" if output.finish_reason == "length" else "stop"
        return {
            "index": index,
            "logprobs": None if self._plan.body.alternatives() is None else self._logprobs(output),
            "finish_reason": "tool_calls" if has_calls else reason,
            "closed_by_budget": output.finish_reason == "budget",
            "forced": forced_pointers(output),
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
        choices = []
        for index, output in enumerate(outputs):
            text, calls = self._content(output)
            message = {"role": "assistant", "content": (text or None) if calls else text, "refusal": None}
            content = (
                {"message": message | ({"tool_calls": calls} if calls else {})}
                if self._is_chat
                else {"text": text}
            )
            choices.append(self._ending(index, output, bool(calls)) | content)
        return self._wrapped(choices, usage=self._usage(outputs))

    def _chunk(self, index: int, text: str | None, delta: Any = None, ending: Any = None) -> dict[str, Any]:
        changes = ({} if text is None else {"content": text}) | (delta or {})
        choice = ending or {"index": index, "logprobs": None, "finish_reason": None}
        return self._wrapped([choice | ({"delta": changes} if self._is_chat else {"text": text or ""})])

    def first_chunks(self) -> list[dict[str, Any]]:
        """A chat's stream opens each choice with its role."""
        if not self._is_chat:
            return []
        text = None if self._plan.tools else ""
        return [self._chunk(index, text, {"role": "assistant"}) for index in range(len(self._sent))]

    def _text_chunks(self, index: int, text: str) -> Iterator[dict[str, Any]]:
        if text:
            self._sent[index] += len(text)
            yield self._chunk(index, text)

    def chunks(self, index: int, piece: str) -> Iterator[dict[str, Any]]:
        """Calls are held back until they are whole. So is an answer that may yet turn out to be a call."""
        if not self._plan.calls_guide:
            yield from self._text_chunks(index, self._readers[index].read(piece) if self._readers else piece)

    def last_chunks(self, index: int, output: Output) -> Iterator[dict[str, Any]]:
        text, calls = self._content(output)
        yield from self._text_chunks(index, text[self._sent[index] :])
        for number, call in enumerate(calls):
            yield self._chunk(index, None, {"tool_calls": [{"index": number, **call}]})
        yield self._chunk(index, None, ending=self._ending(index, output, bool(calls)))

    def usage_chunk(self, outputs: Sequence[Output]) -> dict[str, Any]:
        return self._wrapped([], usage=self._usage(outputs))
