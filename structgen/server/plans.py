"""Turns the body of an HTTP request into requests for the model."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from structgen.compilers import interface as constraints
from structgen.compilers.base import Constraint
from structgen.compilers.composition import Text
from structgen.compilers.constraints import Dialect, JsonSchema
from structgen.compilers.quotes.source_text import SourceText
from structgen.compilers.reasoning import Reasoning
from structgen.compilers.sourcing import needs_source, with_source
from structgen.compilers.structural_tags.constraint import StructuralTag
from structgen.compilers.tools.constraint import Tools
from structgen.compilers.tools.parts import usual
from structgen.errors import ContextLengthExceededError, StructgenError, UsageError
from structgen.generation.interface import (
    THINKING_SWITCHES,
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

_SAMPLING_SETTINGS = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty")


@dataclass
class Plan:
    """What to generate for one body. It has a request for each choice."""

    body: Body
    requests: list[Request]
    # Beside an answer, the tools here allow that answer too.
    outputs: Outputs
    # The constraint on the whole output, with any thought.
    constraint: Constraint | None
    # If an answer may look like a call, this is the guide of the calls alone.
    calls_guide: Guide | None

    def has_calls(self, token_ids: Sequence[int]) -> bool:
        """False if these tokens are an answer, however much they look like calls."""
        return not self.calls_guide or all(map(self.calls_guide.matcher().advance, token_ids))

    @property
    def answer_opening(self) -> str:
        """The header that stands before an answer in the tools' format."""
        tools = self.outputs.tools
        return usual(constraints.call_format(tools).text_opening) if tools else ""

    @property
    def masked_stops(self) -> list[str]:
        """The stop strings that the mask sees to. They are part of the output's text."""
        return (self.body.stop or []) if self.constraint else []


class _Prompts(NamedTuple):
    """The tokens of each prompt."""

    tokens: list[list[int]]
    # A thought is open if the prompt ends inside it, and optional if the model may open one itself.
    thought: Literal["open", "optional"] | None = None


def _options(body: Body, core: ModelCore, is_masked: bool) -> Options:
    limits = {body.max_tokens, body.max_completion_tokens} - {None}
    if len(limits) > 1:
        raise RefusalError("max_tokens and max_completion_tokens differ. Give one.", "max_tokens")
    settings: dict[str, Any] = {"temperature": 1.0, **core.sampling_defaults}
    settings |= {name: given for name in _SAMPLING_SETTINGS if (given := getattr(body, name)) is not None}
    return {
        "max_tokens": limits.pop() if limits else None,
        "temperature": settings["temperature"],
        "top_p": settings.get("top_p"),
        "top_k": settings["top_k"] if settings.get("top_k", 0) > 0 else None,
        "min_p": settings.get("min_p"),
        "repetition_penalty": settings.get("repetition_penalty"),
        "stop": None if is_masked else body.stop,
        "repair": body.repair,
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
        outputs = await asyncio.to_thread(self._outputs, body)
        answer, param, tools = outputs
        if body.stop and answer:
            raise RefusalError("stop could cut a constrained reply short. Leave it out.", "stop")
        reply = constraints.or_answer(tools, answer) if tools and answer else tools or answer
        shown = reply if self._shows else tools
        prompts = await asyncio.to_thread(self._prompts, body, shown, reply)
        calls_guide = None
        if tools and answer:
            # A fault in the tools is blamed on them, and not on the answer's parameter.
            calls_guide = await self._guide(self._whole(tools, body, prompts), "tools")
            has_tags = not constraints.call_format(tools).own_trigger
            calls_guide = None if has_tags and isinstance(answer, JsonSchema) else calls_guide
        constraint = self._whole(reply, body, prompts)
        guide = await self._guide(constraint, param if answer else "tools")
        try:
            requests = await asyncio.to_thread(self._requests, body, prompts, guide)
        except ContextLengthExceededError:
            if shown is tools:
                raise
            # The client did not ask for the schema to be shown, and the mask enforces it anyway.
            prompts = await asyncio.to_thread(self._prompts, body, tools, reply)
            requests = await asyncio.to_thread(self._requests, body, prompts, guide)
        outputs = outputs._replace(tools=reply if isinstance(reply, Tools) else None)
        return Plan(body, requests, outputs, constraint, calls_guide)

    def _outputs(self, body: Body) -> Outputs:
        outputs = _quoting_the_user(outputs_of(body, self._dialect), body)
        return outputs._replace(tools=outputs.tools and self._prompter.fitted(outputs.tools))

    def _prompts(self, body: Body, shown: Constraint | None, reply: Constraint | None) -> _Prompts:
        prompter = self._prompter
        if not isinstance(body, ChatBody):
            encode = PromptWriter(prompter).encode
            return _Prompts(
                [
                    prompter.encode_plain(one) if isinstance(one, str) else encode(one)
                    for one in body.prompts()
                ]
            )
        markers = prompter.thought_habits.markers
        # A structural tag describes the thought too, if there is one.
        if markers is None or body.reasoning_effort == "none" or isinstance(reply, StructuralTag):
            return _Prompts([self._chat_tokens(body, shown, reply or Text())])
        tokens = self._chat_tokens(body, shown, Reasoning(reply))
        ending = prompter.ending_of(tokens).rstrip()
        if ending.endswith(markers.end):
            return _Prompts([tokens])
        return _Prompts([tokens], "open" if ending.endswith(markers.start) else "optional")

    def _chat_tokens(self, body: ChatBody, shown: Constraint | None, output: Constraint) -> list[int]:
        def encode(variables: dict[str, Any]) -> list[int]:
            variables = variables | (body.chat_template_kwargs or {})
            writer = PromptWriter(self._prompter, shown, self._shows == "fields", variables, output=output)
            return writer.encode(*body.prompts())

        effort = body.reasoning_effort
        if not effort or not self._prompter.thought_habits.markers:
            return encode({})
        switches: dict[str, Any] = dict.fromkeys(THINKING_SWITCHES, effort != "none")
        try:
            return encode(switches | {"reasoning_effort": effort})
        except UsageError:
            # Some templates refuse an effort for which they have no name.
            return encode(switches)

    def _whole(self, reply: Constraint | None, body: Body, prompts: _Prompts) -> Constraint | None:
        """The constraint on a whole output: any thought, and then the reply up to any stop string."""
        if prompts.thought:
            reply = reply or Text()
        if body.stop and isinstance(reply, Tools | Text):
            reply = constraints.with_stops(reply, body.stop)
        if not prompts.thought:
            return reply
        reasoning = self._prompter.fitted(Reasoning(reply, opened=True))
        return reasoning if prompts.thought == "open" else constraints.with_optional_thought(reasoning)

    async def _guide(self, constraint: Constraint | None, param: str | None) -> Guide | None:
        if constraint is None:
            return None
        try:
            with self._metrics.compile_seconds.time():
                return await self._compiler.guide(constraint)
        except StructgenError as error:
            raise refusal_for(error, param) from None

    def _requests(self, body: Body, prompts: _Prompts, guide: Guide | None) -> list[Request]:
        options, alternatives, requests = _options(body, self._core, bool(guide)), body.alternatives(), []
        for tokens in prompts.tokens:
            request = request_from(self._core, tokens, guide, options)
            request = replace(
                request,
                wants_logprobs=alternatives is not None,
                alternatives=alternatives or 0,
                shares_history=False,
                penalties=request.penalties._replace(
                    presence=body.presence_penalty, frequency=body.frequency_penalty
                ),
            )
            # Each choice is a request of its own, so that it can stream. They still share the prompt's past.
            requests += [_seeded(request, body.seed, number) for number in range(body.n)]
        return requests
