"""Replies and their streamed chunks, in OpenAI's shapes."""

from __future__ import annotations

import itertools
import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from structgen.backends.base import Completion
from structgen.guides.vocabulary import Vocabulary
from structgen.server.bodies import ChatBody
from structgen.server.plans import Plan

# OpenAI's stand-in for minus infinity, which JSON lacks.
_LEAST_LOGPROB = -9999.0


class Reply:
    def __init__(self, plan: Plan, model_name: str, vocabulary: Vocabulary) -> None:
        self._plan, self._vocabulary, self._is_chat = plan, vocabulary, isinstance(plan.body, ChatBody)
        prefix = "chatcmpl" if self._is_chat else "cmpl"
        self._head = {"id": f"{prefix}-{uuid.uuid4().hex}", "created": int(time.time()), "model": model_name}
        self._texts = [""] * len(plan.requests)
        self._sent = [0] * len(plan.requests)

    def _wrapped(self, choices: list[dict[str, Any]], **more: Any) -> dict[str, Any]:
        kind = "chat.completion" + ".chunk" * self._plan.body.stream if self._is_chat else "text_completion"
        return {**self._head, "object": kind, "choices": choices, **more}

    def _usage(self, completions: Sequence[Completion]) -> dict[str, int]:
        read = sum(len(request.prompt) for request in self._plan.requests[:: self._plan.body.n])
        written = sum(len(completion.token_ids) for completion in completions)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def _content(self, completion: Completion) -> tuple[str, list[dict[str, Any]]]:
        tools = self._plan.tools_in(completion.token_ids)
        text, calls = tools._pieces(completion.text) if tools else (completion.text, [])
        return text, [
            {
                "id": f"call_{uuid.uuid4().hex[:24]}",
                "type": "function",
                "function": {"name": name, "arguments": part},
            }
            for name, part in calls
        ]

    def _ending(self, index: int, completion: Completion, has_calls: bool) -> dict[str, Any]:
        """The client's `parse` raises on "length", so a valid reply never has it."""
        reason = "tool_calls" if has_calls else "length" if completion.finish_reason == "length" else "stop"
        return {
            "index": index,
            "logprobs": None if self._plan.body.alternatives() is None else self._logprobs(completion),
            "finish_reason": reason,
            "closed_by_budget": completion.finish_reason == "budget",
        }

    def _entry(self, token: int, logprob: float) -> dict[str, Any]:
        data = self._vocabulary._shown(token) or self._vocabulary._names.get(token, "").encode()
        return {
            "token": data.decode(errors="replace"),
            "logprob": max(logprob, _LEAST_LOGPROB),
            "bytes": list(data),
        }

    def _logprobs(self, completion: Completion) -> dict[str, Any]:
        places = itertools.zip_longest(completion.token_ids, completion.logprobs, completion.alternatives)
        entries = [
            self._entry(token, logprob) | {"top_logprobs": [self._entry(*pair) for pair in others or ()]}
            for token, logprob, others in places
            if token not in self._vocabulary.eos_token_ids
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

    def whole(self, completions: Sequence[Completion]) -> dict[str, Any]:
        choices = []
        for index, completion in enumerate(completions):
            text, calls = self._content(completion)
            message = {"role": "assistant", "content": (text or None) if calls else text, "refusal": None}
            content = (
                {"message": message | ({"tool_calls": calls} if calls else {})}
                if self._is_chat
                else {"text": text}
            )
            choices.append(self._ending(index, completion, bool(calls)) | content)
        return self._wrapped(choices, usage=self._usage(completions))

    def _chunk(self, index: int, text: str | None, delta: Any = None, ending: Any = None) -> dict[str, Any]:
        changes = ({} if text is None else {"content": text}) | (delta or {})
        choice = ending or {"index": index, "logprobs": None, "finish_reason": None}
        return self._wrapped([choice | ({"delta": changes} if self._is_chat else {"text": text or ""})])

    def first_chunks(self) -> list[dict[str, Any]]:
        count, text = len(self._texts) * self._is_chat, None if self._plan.tools else ""
        return [self._chunk(index, text, {"role": "assistant"}) for index in range(count)]

    def _new_text(self, index: int, text: str) -> Iterator[dict[str, Any]]:
        if len(text) > self._sent[index]:
            yield self._chunk(index, text[self._sent[index] :])
            self._sent[index] = len(text)

    def chunks(self, index: int, piece: str) -> Iterator[dict[str, Any]]:
        """Calls are held back until they are whole, as is an answer that may yet be one."""
        self._texts[index] += piece
        tools, text = self._plan.tools, self._texts[index]
        if not self._plan.calls_guide:
            yield from self._new_text(index, tools._settled_text(text) if tools else text)

    def last_chunks(self, index: int, completion: Completion) -> Iterator[dict[str, Any]]:
        text, calls = self._content(completion)
        yield from self._new_text(index, text)
        for number, call in enumerate(calls):
            yield self._chunk(index, None, {"tool_calls": [{"index": number, **call}]})
        yield self._chunk(index, None, ending=self._ending(index, completion, bool(calls)))

    def usage_chunk(self, completions: Sequence[Completion]) -> dict[str, Any]:
        return self._wrapped([], usage=self._usage(completions))
