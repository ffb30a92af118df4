"""Checks the keywords of a call, and makes a request of them."""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from structgen.compilers.base import check_count, one_of
from structgen.compilers.composition import Text
from structgen.compilers.constraints import Choice, JsonSchema, Regex
from structgen.compilers.grammar.constraint import Grammar
from structgen.compilers.reasoning import answer_of
from structgen.compilers.structural_tags.constraint import StructuralTag
from structgen.compilers.tools.constraint import Tools
from structgen.decoding.request import Request
from structgen.decoding.samplers import BeamSearch, Greedy, Multinomial, Penalties, Sampler
from structgen.errors import BudgetError, ContextLengthExceededError, UsageError
from structgen.generation.core import ModelCore
from structgen.guides.guide import Guide
from structgen.guides.interface import constraint_of, keeps_budget
from structgen.prompts.prompter import Prompter

DEFAULT_MAX_TOKENS = 2048
ShowSchema = bool | Literal["fields"]
_SAMPLING_CUTS = ("top_k", "top_p", "min_p")


class Options(TypedDict, total=False):
    """The keywords that every call takes. docs/generation.md describes them."""

    max_tokens: int | None
    min_tokens: int
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    seed: int | None
    beams: int | None
    stop: str | Sequence[str] | None
    ignore_eos: bool
    jump_forward: bool
    drafts: bool
    show_schema: ShowSchema
    chat_template_kwargs: Mapping[str, Any] | None
    repair: bool | None
    repetition_penalty: float | None
    on_budget: Literal["warn", "error"]
    retries: int
    context: Any
    source: str | None
    locale: str | None


def check_names(options: Options) -> None:
    """Refuses an unknown option before any work is done."""
    if options.get("show_schema", True) not in (True, False, "fields"):
        raise UsageError(f'show_schema is True, False or "fields", not {options["show_schema"]!r:.60}')
    one_of("on_budget", options.get("on_budget", "warn"), ("warn", "error"))
    check_count("retries", options.get("retries", 0), 0)
    if not isinstance(options.get("repair"), bool | None):
        raise UsageError(f"repair is True or False, not {options['repair']!r:.60}")
    for name in options.keys() - Options.__annotations__.keys():
        near = difflib.get_close_matches(name, Options.__annotations__, 1)
        known = (
            f"Did you mean {near[0]}?" if near else f"The options are {', '.join(Options.__annotations__)}."
        )
        raise UsageError(f"there is no option {name}. {known}")


def sampler_from(options: Options) -> Sampler:
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    settings = {name: given[name] for name in ("temperature", *_SAMPLING_CUTS, "seed") if name in given}
    if settings.get("temperature", 0) == 0:
        if "temperature" not in settings and (lone := settings.keys() & _SAMPLING_CUTS):
            raise UsageError(f"{min(lone)} applies only when sampling. Give a temperature too.")
        return BeamSearch(given["beams"]) if "beams" in given else Greedy()
    if "beams" in given:
        raise UsageError("beam search does not sample. Give beams or a temperature, not both.")
    return Multinomial(**settings)


def budget_for(
    prompter: Prompter, prompt_tokens: int, guide: Guide | None, max_tokens: int | None, least: int = 0
) -> int:
    """`max_tokens`, or a default of at least `least`, checked against the guide and the context window."""
    window = prompter.context_window or math.inf
    # A decoder has a window of its own, but a prompt that overflows the encoder's still leaves no room.
    room = window - prompt_tokens if prompter.shares_window or prompt_tokens > window else window
    if max_tokens is not None:
        check_count("max_tokens", max_tokens, 1)
    budget = int(max(1, least, min(DEFAULT_MAX_TOKENS, room)) if max_tokens is None else max_tokens)
    try:
        if guide and (keeps_budget(guide) or max_tokens is not None):
            guide.matcher(budget)
    except BudgetError as error:
        if max_tokens is not None:
            raise
        # The default is too small for this constraint, so it grows to twice the shortest output.
        budget = int(max(error.needed, min(2 * error.needed, room)))
    if budget > room:
        raise ContextLengthExceededError(prompt_tokens, budget, int(window))
    return budget


def _repairs(core: ModelCore, guide: Guide | None, sampler: Sampler, wanted: bool | None) -> bool:
    """Repair is on wherever it can run. Where it is asked for and can't run, the request is refused."""
    if wanted and isinstance(sampler, BeamSearch):
        raise UsageError("beam search makes a search of its own. Give beams or repair=True, not both.")
    if not guide or not isinstance(answer_of(constraint_of(guide)), JsonSchema | Tools):
        return False
    if wanted is None:
        return "logits" in core.backend.abilities and not isinstance(sampler, BeamSearch)
    return wanted


def _repetition_penalty(guide: Guide | None, sampler: Sampler, penalty: Any) -> float:
    if penalty is None or penalty == 1:
        return 1.0
    if not isinstance(penalty, int | float) or not 0 < penalty < math.inf:
        raise UsageError(f"repetition_penalty is a number above 0, such as 1.1, not {penalty!r:.60}")
    if isinstance(sampler, BeamSearch):
        raise UsageError("beam search ranks by probability. Give beams or repetition_penalty, not both.")
    answer = answer_of(constraint_of(guide)) if guide else None
    if not isinstance(answer, JsonSchema | Tools | Regex | Choice | Grammar | StructuralTag | Text | None):
        raise UsageError(
            f"repetition_penalty can't tell JSON's punctuation from words in {type(answer).__name__}. "
            "Leave it out."
        )
    return float(penalty)


def request_from(
    core: ModelCore, prompt: list[int], guide: Guide | None, options: Options, n: int = 1
) -> Request:
    sampler, min_tokens = sampler_from(options), options.get("min_tokens", 0)
    check_count("min_tokens", min_tokens, 0)
    check_samples(sampler, n)
    stop = options.get("stop") or ()
    stops = tuple(stop) if isinstance(stop, list | tuple) else (stop,)
    if not all(isinstance(text, str) and text for text in stops):
        raise UsageError(f"stop takes a text, or a list of texts that are not empty, not {stop!r}")
    if guide and (stops or options.get("ignore_eos")):
        raise UsageError(
            "stop and ignore_eos are for free text. A constrained output ends where it is complete."
        )
    max_tokens = budget_for(core.prompter, len(prompt), guide, options.get("max_tokens"), min_tokens)
    if min_tokens > max_tokens:
        raise UsageError(f"min_tokens={min_tokens} is above max_tokens={max_tokens}")
    return Request(
        prompt,
        guide,
        max_tokens,
        sampler,
        n,
        min_tokens,
        stop=tuple(map(str, stops)),
        ignore_eos=options.get("ignore_eos", False),
        jump_forward=options.get("jump_forward", True),
        drafts=options.get("drafts", True),
        repairs=_repairs(core, guide, sampler, options.get("repair")),
        penalties=Penalties(_repetition_penalty(guide, sampler, options.get("repetition_penalty"))),
    )


def check_samples(sampler: Sampler, n: int) -> None:
    check_count("n", n, 1)
    if isinstance(sampler, BeamSearch) and n > sampler.beams:
        raise UsageError(f"n={n} needs at least that many beams, not {sampler.beams}")
