"""Turns the body of an HTTP request into requests for the model."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from structgen.compilers.base import Constraint
from structgen.compilers.composition import AnyOf
from structgen.compilers.constraints import Dialect
from structgen.compilers.quotes.source_text import SourceText
from structgen.compilers.sourcing import needs_source, with_source
from structgen.compilers.tools.constraint import Tools
from structgen.compilers.tools.formats import format_for
from structgen.errors import ContextLengthExceededError, StructgenError
from structgen.generation.interface import (
    ModelCore,
    Multinomial,
    Options,
    PromptWriter,
    Request,
    ShowSchema,
    request_from,
    users_text,
)
from structgen.guides.guide import Guide
from structgen.server.bodies import Body, ChatBody
from structgen.server.compiling import Compiler
from structgen.server.metrics import Metrics
from structgen.server.outputs import Outputs, outputs_of
from structgen.server.refusals import RefusalError, refusal_for


@dataclass
class Plan:
    """What to generate for one body. It has a request for each choice."""

    body: Body
    requests: list[Request]
    tools: Tools | None
    # If the model may answer instead of calling a tool, this is the guide of the calls alone.
    calls_guide: Guide | None

    def tools_in(self, token_ids: Sequence[int]) -> Tools | None:
        """The tools, if these tokens call any. An answer may look like a call, so the guide has to tell."""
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
        "repair": body.repair,
        "repetition_penalty": body.repetition_penalty,
        "chat_template_kwargs": body.chat_template_kwargs if isinstance(body, ChatBody) else None,
    }


def _seeded(request: Request, seed: int | None, choice: int) -> Request:
    """The request with a seed of its own for this choice, if the client gave one."""
    if seed is None or not isinstance(request.sampler, Multinomial):
        return request
    return replace(request, sampler=replace(request.sampler, seed=seed % 2**64 << 8 | choice))


def _quoting_the_user(outputs: Outputs, body: Body) -> Outputs:
    """The constraints, with the prompt or the user's last message as the source of any quotes."""
    answer, param, tools = outputs
    if not any(map(needs_source, filter(None, (answer, tools)))):
        return outputs
    try:
        [prompt] = body.prompts()
        source = SourceText(users_text(prompt))
    except ValueError:
        raise RefusalError('"x-quote" needs one prompt as text, or a message of the user\'s', param) from None
    return Outputs(answer and with_source(answer, source), param, tools and with_source(tools, source))


class Planner:
    """Makes plans. Slow work runs on other threads or processes, so that the event loop stays free."""

    def __init__(
        self,
        core: ModelCore,
        compiler: Compiler,
        metrics: Metrics,
        show_schema: ShowSchema,
        dialect: Dialect | None,
    ) -> None:
        self._core, self._prompter, self._compiler, self._metrics = core, core.prompter, compiler, metrics
        self._shows, self._dialect = show_schema, dialect

    async def plan(self, body: Body) -> Plan:
        outputs = await asyncio.to_thread(
            outputs_of, body, format_for(self._prompter.chat_template), self._dialect
        )
        answer, param, tools = outputs = _quoting_the_user(outputs, body)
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
                request,
                wants_logprobs=alternatives is not None,
                alternatives=alternatives or 0,
                shares_history=False,
            )
            # Each choice is a request of its own, so that it can stream. They still share the prompt's past.
            requests += [_seeded(request, body.seed, number) for number in range(body.n)]
        return requests

    def _request(
        self, prompt: Any, is_chat: bool, outputs: Outputs, guide: Guide | None, options: Options
    ) -> Request:
        core, prompter = self._core, self._prompter
        if not is_chat:
            tokens = (
                prompter.encode_plain(prompt)
                if isinstance(prompt, str)
                else PromptWriter(prompter).encode(prompt)
            )
            return request_from(core, tokens, guide, options)

        def request_showing(shown: Constraint | None) -> Request:
            writer = PromptWriter(prompter, shown, self._shows == "fields", options["chat_template_kwargs"])
            return request_from(core, writer.encode(prompt), guide, options)

        shown = outputs.tools or (outputs.answer if self._shows else None)
        try:
            return request_showing(shown)
        except ContextLengthExceededError:
            if shown is None or outputs.tools:
                raise
        # The client did not ask for the schema to be shown, and the mask enforces it anyway.
        return request_showing(None)
