"""One output and one set of options, applied to any number of prompts."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from structgen.backends.base import BEST_END, Completion, Job, Prompter, Request
from structgen.backends.samplers import BeamSearch
from structgen.compilers.constraints import Constraint, JsonSchema, as_constraint
from structgen.errors import BudgetWarning, UsageError
from structgen.generation import prompts
from structgen.generation.options import Options, budget_for, check_names, request_from
from structgen.generation.prompts import Prompt
from structgen.generation.response import Response
from structgen.guides.check import check
from structgen.guides.guide import Guide


class Call:
    def __init__(
        self, prompter: Prompter, guide_for: Callable[[Constraint], Guide], output: Any, options: Options
    ) -> None:
        check_names(options)
        self._prompter, self._options = prompter, options
        self.constraint = None if output is None else as_constraint(output)
        self._guide = guide_for(self.constraint) if self.constraint else None
        self._note = prompts.schema_note(self.constraint) if options.get("show_schema", True) else ""

    def request(self, prompt: Prompt, n: int = 1) -> Request:
        tokens = prompts.encode(self._prompter, prompt, self._note)
        return request_from(self._prompter, tokens, self._guide, self._options, n)

    def value_job(self, prompt: Prompt, on_text: Callable[[str], None] | None = None) -> Job:
        request = replace(self.request(prompt), wants_logprobs=False)
        if on_text and isinstance(request.sampler, BeamSearch):
            raise UsageError("beam search can't stream, since its best sequence changes. Use generate.")
        return Job(request, on_text)

    def scoring_job(self, prompt: Prompt, text: str | Sequence[int]) -> Job:
        request, vocabulary = self.request(prompt), self._prompter.vocabulary
        if isinstance(text, str):
            tokens = self._tokens_of(text)
        else:
            tokens = [vocabulary._checked_id(token) for token in text]
        ended = any(token in vocabulary.eos_token_ids for token in tokens[-1:])
        given = (
            tokens
            if ended or (tokens and not isinstance(text, str) and not self._guide)
            else [*tokens, BEST_END]
        )
        budget = budget_for(
            self._prompter, len(request.prompt), self._guide, self._options.get("max_tokens"), len(given)
        )
        if self.constraint and not (verdict := check(self.constraint, vocabulary.decode(tokens))):
            raise UsageError(f"the constraint does not allow the text that is to be scored: it is {verdict}")
        matcher = self._guide.matcher(budget) if self._guide else None
        if len(given) > budget or (matcher and not all(map(matcher.advance, tokens))):
            raise UsageError(f"these {len(given)} tokens can't be generated within max_tokens={budget}")
        return Job(replace(request, max_tokens=budget, given=given, n=1))

    def _tokens_of(self, text: str) -> list[int]:
        vocabulary = self._prompter.vocabulary
        # A tokenizer may normalize a text, or read a special token in it.
        for tokens in (self._prompter.encode_text(text), vocabulary._tokenize(text.encode())):
            if vocabulary.decode(tokens) == text:
                return tokens
        raise UsageError(f"the model's tokens can't spell {text!r:.80}")

    def parse(self, text: str) -> Any:
        return self.constraint._parse(text) if self.constraint else text

    def value(self, job: Job, stacklevel: int = 3) -> Any:
        """Of a job that is done. With no finish reason to show, an early end is a warning."""
        completion = job.future.result()[0]
        if completion.finish_reason != "stop":
            message = (
                f"max_tokens={job.request.max_tokens} ended an output early, so its content may be cut short."
            )
            warnings.warn(BudgetWarning(message), stacklevel=stacklevel)
        return self.parse(completion.text)

    def response(self, request: Request, completion: Completion) -> Response[Any]:
        return Response(
            self.parse(completion.text),
            completion.text,
            completion.token_ids,
            completion.logprobs,
            completion.constrained_logprobs,
            len(request.prompt),
            completion.finish_reason,
            _is_json=isinstance(self.constraint, JsonSchema),
        )


class Stream:
    """Turns the pieces of an output's text into what `stream` yields."""

    def __init__(self, call: Call, as_text: bool) -> None:
        self._call = call
        self._schema = call.constraint if isinstance(call.constraint, JsonSchema) and not as_text else None
        self._text = ""
        self._last: list[Any] = []

    def items(self, piece: str) -> list[Any]:
        if not self._schema:
            return [piece]
        from structgen.generation.partial import NOTHING_YET, partial_value

        self._text += piece
        value = partial_value(self._schema, self._text)
        if value is NOTHING_YET or [value] == self._last:
            return []
        self._last = [value]
        return self._last

    def final_items(self, job: Job) -> list[Any]:
        value = self._call.value(job, stacklevel=4)
        return [value] if self._schema else []
