"""One output and one set of options, applied to any number of prompts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from structgen.backends.base import BEST_END, Completion, Job, Request
from structgen.backends.prompter import Prompter
from structgen.backends.samplers import BeamSearch
from structgen.compilers.base import Constraint
from structgen.compilers.constraints import as_constraint
from structgen.compilers.reasoning import Reasoning, answer_of
from structgen.compilers.tools.constraint import Tools
from structgen.compilers.tools.formats import format_for
from structgen.errors import BudgetWarning, UsageError, warn
from structgen.generation.options import Options, budget_for, check_names, request_from
from structgen.generation.prompts import Prompt, PromptWriter
from structgen.generation.response import Response
from structgen.guides.check import check
from structgen.guides.guide import Guide

# A marker that opens a thought lies within so many of a prompt's last tokens.
_MARKER_TOKENS = 32


def _with_model_s_format(constraint: Constraint, chat_template: str) -> Constraint:
    if isinstance(constraint, Reasoning):
        return constraint._with(_with_model_s_format(constraint._answer, chat_template), constraint._opened)
    if isinstance(constraint, Tools):
        return constraint._with_default_format(format_for(chat_template))
    return constraint


class Call:
    def __init__(
        self, prompter: Prompter, guide_for: Callable[[Constraint], Guide], output: Any, options: Options
    ) -> None:
        check_names(options)
        self._prompter, self._options, self._guide_for = prompter, options, guide_for
        self._guide: Guide | None = None
        self.constraint: Constraint | None = None
        if isinstance(output, Guide):
            if output.vocabulary._texts != prompter.vocabulary._texts:
                raise UsageError(
                    "the guide must be compiled for this model: compile(output, model.vocabulary)"
                )
            self.constraint, self._guide = output._constraint, output
        elif output is not None:
            self.constraint = _with_model_s_format(as_constraint(output), prompter.chat_template)
            self._guide = guide_for(self.constraint)
        self.answer = answer_of(self.constraint)
        shows = options.get("show_schema", True)
        self._writer = PromptWriter(prompter, self.answer if shows else None, only_fields=shows == "fields")

    def _guide_after(self, prompt: list[int]) -> Guide | None:
        """Some chat templates open the thought themselves."""
        thinking = self.constraint
        if not isinstance(thinking, Reasoning) or thinking._opened is not None or not thinking._start:
            return self._guide
        ending = self._prompter.vocabulary.decode(prompt[-_MARKER_TOKENS:], show_special=True)
        return self._guide_for(thinking._with(thinking._answer, ending.rstrip().endswith(thinking._start)))

    def request(self, prompt: Prompt, n: int = 1) -> Request:
        tokens = self._writer.encode(prompt)
        return request_from(self._prompter, tokens, self._guide_after(tokens), self._options, n)

    def value_job(self, prompt: Prompt, on_text: Callable[[str], None] | None = None) -> Job:
        request = replace(self.request(prompt), wants_logprobs=False)
        if on_text and isinstance(request.sampler, BeamSearch):
            raise UsageError("beam search can't stream, since its best sequence changes. Use generate.")
        return Job(request, on_text)

    def scoring_job(self, prompt: Prompt, text: str | Sequence[int]) -> Job:
        request, vocabulary = self.request(prompt), self._prompter.vocabulary
        guide = request.guide
        tokens = (
            self._tokens_of(text, guide) if isinstance(text, str) else [*map(vocabulary._checked_id, text)]
        )
        ended = any(token in vocabulary.eos_token_ids for token in tokens[-1:])
        given = (
            tokens if ended or (tokens and not isinstance(text, str) and not guide) else [*tokens, BEST_END]
        )
        budget = budget_for(
            self._prompter, len(request.prompt), guide, self._options.get("max_tokens"), len(given)
        )
        if guide and not (verdict := check(guide._constraint, vocabulary.decode(tokens, show_special=True))):
            raise UsageError(f"the constraint does not allow the text that is to be scored: it is {verdict}")
        matcher = guide._matcher_within(budget) if guide else None
        if len(given) > budget or (matcher and not all(map(matcher.advance, tokens))):
            raise UsageError(f"these {len(given)} tokens can't be generated within max_tokens={budget}")
        return Job(replace(request, max_tokens=budget, given=given, n=1))

    def _tokens_of(self, text: str, guide: Guide | None) -> list[int]:
        vocabulary = self._prompter.vocabulary
        usual = self._prompter.encode_text(text)
        is_allowed = guide is not None and all(map(guide.matcher().advance, usual))
        # A tokenizer may normalize a text, or read a special token in it.
        if vocabulary.decode(usual, show_special=is_allowed) == text:
            return usual
        if vocabulary.decode(tokens := vocabulary._tokenize(text.encode())) == text:
            return tokens
        raise UsageError(f"the model's tokens can't spell {text!r:.80}")

    @staticmethod
    def split(request: Request, text: str, is_whole: bool = True) -> tuple[str | None, str]:
        """The thought, if there is to be one, and the answer."""
        constraint = request.guide and request.guide._constraint
        return constraint._split(text, is_whole) if isinstance(constraint, Reasoning) else (None, text)

    def parse(self, answer: str) -> Any:
        if self._guide:
            self._guide._verify(answer)
        return self.answer._parse(answer) if self.answer else answer

    def value(self, job: Job) -> Any:
        """Of a job that is done. With no finish reason to show, an early end is a warning."""
        completion = job.future.result()[0]
        if completion.finish_reason != "stop":
            message = (
                f"max_tokens={job.request.max_tokens} ended an output early, so its content may be cut short."
            )
            warn(BudgetWarning(message))
        return self.parse(self.split(job.request, completion.text)[1])

    def response(self, request: Request, completion: Completion) -> Response[Any]:
        thought, answer = self.split(request, completion.text)
        return Response(
            self.parse(answer),
            answer,
            completion.token_ids,
            completion.logprobs,
            completion.constrained_logprobs,
            len(request.prompt),
            completion.finish_reason,
            thought,
            _plain_value=self.answer._plain_value(answer) if self.answer else answer,
        )
