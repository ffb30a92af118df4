"""A call is one output type with one set of options. It makes requests, and turns outputs into values."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from structgen.compilers import interface as constraints
from structgen.compilers import sourcing
from structgen.compilers.base import Constraint
from structgen.compilers.constraints import JsonSchema, as_constraint
from structgen.compilers.quotes.places import Places
from structgen.compilers.quotes.source_text import SourceText, checked_locale
from structgen.compilers.reasoning import Reasoning, answer_of
from structgen.decoding.findings import confidences, forced_pointers
from structgen.decoding.output import Output
from structgen.decoding.request import BEST_END, Request
from structgen.errors import BudgetWarning, CutOutputError, UsageError, forced_in_words, warn
from structgen.generation.core import ModelCore
from structgen.generation.options import Options, budget_for, check_names, request_from
from structgen.generation.response import Response
from structgen.guides import interface as guides
from structgen.guides.check import check
from structgen.guides.guide import Guide
from structgen.prompts.messages import users_text
from structgen.prompts.writer import Prompt, PromptWriter


def constraint_for(request: Request) -> Constraint | None:
    return guides.constraint_of(request.guide) if request.guide else None


class Call:
    """A compiled output type with its options, which any number of prompts can share.

    An output with quotes has another guide for each source. `about` and `quoting` return the call for one
    source, and only that call can turn its outputs into values.
    """

    def __init__(
        self, core: ModelCore, output: Any, options: Options, examples: Sequence[tuple[str, str]] = ()
    ) -> None:
        """`examples` are prompts with their answers, which the model reads before each prompt."""
        check_names(options)
        self._core, self._prompter, self._options = core, core.prompter, options
        self._guide: Guide | None = None
        self._constraint: Constraint | None = None
        if isinstance(output, Guide):
            guides.check_vocabulary(output, core.prompter.vocabulary)
            self._constraint, self._guide = guides.typed_constraint_of(output), output
        elif output is not None:
            self._constraint = core.prompter.fitted(as_constraint(output))
        self._locale = checked_locale(options.get("locale"))
        self._has_quotes = bool(self._constraint and sourcing.has_quotes(self._constraint))
        if self._constraint and self._has_quotes:
            self._locale = self._locale or sourcing.locale_of(self._constraint)
            self._constraint, self._guide = self._with_given_source(self._constraint), None
        self._awaits_source = bool(self._constraint and sourcing.needs_source(self._constraint))
        if self._constraint and not self._awaits_source:
            self._guide = self._guide or core.guide_for(self._constraint)
        # This is the constraint on the answer alone, without any thought before it.
        self.answer = answer_of(self._constraint)
        shows = options.get("show_schema", True)
        self._writer = PromptWriter(
            core.prompter,
            self.answer if shows else None,
            shows == "fields",
            options.get("chat_template_kwargs"),
            examples,
            self._constraint,
        )
        self.retries = options.get("retries", 0)

    def _with_given_source(self, constraint: Constraint) -> Constraint:
        """The call's own `source` and `locale` win over the constraint's."""
        text, own = self._options.get("source"), sourcing.source_of(constraint)
        if text is None and own and self._options.get("locale"):
            text = own.text
        return (
            constraint if text is None else sourcing.with_source(constraint, SourceText(text, self._locale))
        )

    def _under(self, constraint: Constraint) -> Call:
        twin = copy.copy(self)
        twin._constraint, twin.answer, twin._awaits_source = constraint, answer_of(constraint), False
        twin._guide = self._core.guide_for(constraint)
        return twin

    def about(self, prompt: Prompt) -> Call:
        """The call for one prompt. If no source was given, quotes come from the user's text."""
        return self.quoting(SourceText(users_text(prompt), self._locale)) if self._awaits_source else self

    def quoting(self, source: SourceText) -> Call:
        """The call whose quotes come from this source."""
        if not self._constraint or not self._has_quotes:
            return self
        return self._under(sourcing.with_source(self._constraint, source))

    def for_chunk(self, source: SourceText) -> Call:
        """The call for one chunk of a long text, in whose answer any value may be missing."""
        assert self._constraint
        return self._under(sourcing.for_chunk(sourcing.with_source(self._constraint, source)))

    def encode(self, prompt: Prompt) -> list[int]:
        return self._writer.encode(prompt)

    def _guide_after(self, prompt: list[int]) -> Guide | None:
        """The guide for this prompt, which differs if the chat template has opened a thought."""
        if not isinstance(self._constraint, Reasoning):
            return self._guide
        settled = constraints.after_prompt(self._constraint, self._prompter.ending_of(prompt))
        return self._guide if settled is self._constraint else self._core.guide_for(settled)

    def request(self, prompt: Prompt, n: int = 1) -> Request:
        """A request for `n` outputs with their log-probs."""
        tokens = self.encode(prompt)
        return request_from(self._core, tokens, self.about(prompt)._guide_after(tokens), self._options, n)

    def value_request(self, prompt: Prompt, n: int = 1) -> Request:
        """A request without log-probs, which is quicker."""
        return replace(self.request(prompt, n), wants_logprobs=False)

    def scoring_request(self, prompt: Prompt, text: str | Sequence[int]) -> Request:
        """A request for the log-probs of a given text, or of given tokens."""
        request, vocabulary = self.request(prompt), self._prompter.vocabulary
        guide = request.guide
        if isinstance(text, str):
            tokens = self._tokens_of(text, guide)
        else:
            tokens = list(map(guides.tokens_of(vocabulary).checked_id, text))
        has_ended = bool(tokens) and tokens[-1] in vocabulary.eos_token_ids
        # Free tokens without an end are scored as they are, since `max_tokens` may have cut them off.
        may_be_cut_off = bool(tokens) and not isinstance(text, str) and not guide
        given = tokens if has_ended or may_be_cut_off else [*tokens, BEST_END]
        max_tokens = self._options.get("max_tokens")
        budget = budget_for(self._prompter, len(request.prompt), guide, max_tokens, len(given))
        matcher = None
        if guide:
            verdict = check(guides.constraint_of(guide), vocabulary.decode(tokens, show_special=True))
            if not verdict:
                raise UsageError(
                    f"the constraint does not allow the text that is to be scored: it is {verdict}"
                )
            matcher = guides.matcher_within(guide, budget)
        if len(given) > budget or (matcher and not all(map(matcher.advance, tokens))):
            raise UsageError(f"these {len(given)} tokens can't be generated within max_tokens={budget}")
        return replace(request, max_tokens=budget, tokens_to_score=given, n=1, repairs=False)

    def _tokens_of(self, text: str, guide: Guide | None) -> list[int]:
        vocabulary = self._prompter.vocabulary
        usual = self._prompter.encode_text(text)
        is_allowed = guide is not None and all(map(guide.matcher().advance, usual))
        # A tokenizer may normalize a text, or read a special token in it.
        if vocabulary.decode(usual, show_special=is_allowed) == text:
            return usual
        tokens = guides.tokens_of(vocabulary).tokenize(text.encode())
        if vocabulary.decode(tokens) == text:
            return tokens
        raise UsageError(f"the model's tokens can't spell {text!r:.80}")

    def _checked_answer(self, output: Output) -> str:
        assert not self._awaits_source
        answer = _split(output)[1]
        if output.finish_reason != "stop" and self._options.get("on_budget") == "error":
            raise CutOutputError(output.request.max_tokens, forced_pointers(output), answer)
        if self._guide:
            guides.verify(self._guide, answer)
        return answer

    def grounded(self, output: Output) -> Any:
        """A JSON answer as data that holds its quotes. No validator runs."""
        assert isinstance(self.answer, JsonSchema)
        return sourcing.grounded(self.answer, self._checked_answer(output))

    def _parse(self, output: Output) -> Any:
        answer = self._checked_answer(output)
        if not self.answer:
            return answer
        return constraints.parse_value(self.answer, answer, self._options.get("context"))

    def value(self, output: Output) -> Any:
        """The validated value. The caller sees no finish reason, so an early end is a warning."""
        if output.finish_reason != "stop" and self._options.get("on_budget") != "error":
            budget, effect = output.request.max_tokens, forced_in_words(forced_pointers(output))
            warn(BudgetWarning(f"max_tokens={budget} ended an output early. {effect}"))
        return self._parse(output)

    def value_and_data(self, output: Output) -> tuple[Any, Any, Places]:
        """The validated value, the same as JSON data with its validators' changes, and its quotes' places."""
        value = self._parse(output)
        if not self.answer:
            return value, value, {}
        return value, *sourcing.dumped_with_places(self.answer, value, _split(output)[1])

    def plain_value(self, output: Output) -> Any:
        """The value as JSON data, just as the model wrote it."""
        answer = _split(output)[1]
        return constraints.plain_value(self.answer, answer) if self.answer else answer

    def response(self, output: Output) -> Response[Any]:
        thought, answer = _split(output)
        assert output.finish_reason
        value, plain_value = self._parse(output), self.plain_value(output)
        return Response(
            value,
            answer,
            output.token_ids,
            output.logprobs,
            output.constrained_logprobs,
            len(output.request.prompt),
            output.finish_reason,
            thought,
            _plain_value=plain_value,
            forced=forced_pointers(output),
            confidence=confidences(output),
            _quotes=sourcing.stored_quotes(self.answer, plain_value)
            if self.answer and self._has_quotes
            else None,
        )


def _split(output: Output) -> tuple[str | None, str]:
    """The thought, if the constraint has one, and the answer."""
    return constraints.split_thought(constraint_for(output.request), output.text)
