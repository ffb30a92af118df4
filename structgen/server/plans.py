"""From a request's body to what the model is asked for."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from structgen.backends.base import Request
from structgen.backends.prompter import Prompter
from structgen.compilers.base import Constraint
from structgen.compilers.composition import AnyOf
from structgen.compilers.constraints import Dialect
from structgen.compilers.tools.constraint import Tools
from structgen.compilers.tools.formats import format_for
from structgen.errors import ContextLengthExceededError, StructgenError
from structgen.generation.options import Options, ShowSchema, request_from
from structgen.generation.prompts import PromptWriter
from structgen.guides.guide import Guide
from structgen.server.bodies import Body, ChatBody
from structgen.server.compiling import Compiler
from structgen.server.metrics import Metrics
from structgen.server.outputs import Outputs, outputs_of
from structgen.server.refusals import RefusalError, refusal_for


@dataclass
class Plan:
    body: Body
    requests: list[Request]  # one for each choice
    tools: Tools | None
    # Where the model may answer instead of calling, the guide of the calls alone.
    calls_guide: Guide | None

    def tools_in(self, token_ids: Sequence[int]) -> Tools | None:
        """An answer may look like a call, so only the guide can tell."""
        is_answer = self.calls_guide and not all(map(self.calls_guide.matcher().advance, token_ids))
        return None if is_answer else self.tools


def _options(body: Body) -> Options:
    limits = {body.max_tokens, body.max_completion_tokens} - {None}
    if len(limits) > 1:
        raise RefusalError("max_tokens and max_completion_tokens differ. Give one.", "max_tokens")
    return {
        "max_tokens": limits.pop() if limits else None,
        "temperature": body.temperature,
        "top_p": body.top_p,
        "top_k": body.top_k if body.top_k > 0 else None,
        "min_p": body.min_p,
        "stop": body.stop,
    }


class Planner:
    def __init__(
        self,
        prompter: Prompter,
        compiler: Compiler,
        metrics: Metrics,
        show_schema: ShowSchema,
        dialect: Dialect | None,
    ) -> None:
        self._prompter, self._compiler, self._metrics, self._shows = prompter, compiler, metrics, show_schema
        self._dialect = dialect

    async def plan(self, body: Body) -> Plan:
        outputs = await asyncio.to_thread(
            outputs_of, body, format_for(self._prompter.chat_template), self._dialect
        )
        answer, param, tools = outputs
        if body.stop and (answer or tools):
            raise RefusalError("stop could cut a constrained reply short. Leave it out.", "stop")
        guide = calls_guide = await self._guide(tools, "tools")
        if answer:
            guide = await self._guide(AnyOf(tools, answer) if tools else answer, param)
        requests = await asyncio.to_thread(self._requests, body, outputs, guide)
        return Plan(body, requests, tools, calls_guide if answer else None)

    async def _guide(self, constraint: Constraint | None, param: str | None) -> Guide | None:
        if constraint is None:
            return None
        try:
            with self._metrics.compile_seconds.time():
                return await self._compiler.guide(constraint)
        except StructgenError as error:
            raise refusal_for(error, param) from None

    def _requests(self, body: Body, outputs: Outputs, guide: Guide | None) -> list[Request]:
        options, alternatives, requests = _options(body), body.alternatives(), []
        for prompt in body.prompts():
            request = self._request(prompt, isinstance(body, ChatBody), outputs, guide, options)
            request = replace(
                request, wants_logprobs=alternatives is not None, alternatives=alternatives or 0
            )
            # A job for each choice, so that each can stream. They share the prompt's work all the same.
            for number in range(body.n):
                seeded = body.seed is not None and body.temperature > 0
                seed: Any = {"seed": (body.seed or 0) % 2**64 << 8 | number} if seeded else {}
                requests.append(replace(request, sampler=replace(request.sampler, **seed)))
        return requests

    def _request(
        self, prompt: Any, is_chat: bool, outputs: Outputs, guide: Guide | None, options: Options
    ) -> Request:
        prompter = self._prompter
        if not is_chat:
            tokens = (
                prompter.encode_plain(prompt)
                if isinstance(prompt, str)
                else PromptWriter(prompter).encode(prompt)
            )
            return request_from(prompter, tokens, guide, options)
        shown = outputs.tools or (outputs.answer if self._shows else None)
        try:
            tokens = PromptWriter(prompter, shown, only_fields=self._shows == "fields").encode(prompt)
            return request_from(prompter, tokens, guide, options)
        except ContextLengthExceededError:
            if shown is None or outputs.tools:
                raise
        # The client did not ask for the schema to be shown, and the mask enforces it anyway.
        return request_from(prompter, PromptWriter(prompter).encode(prompt), guide, options)
