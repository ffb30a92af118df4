"""Everything that an extraction asks of a model. It is checked before the model is loaded."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from structgen.compilers import sourcing
from structgen.compilers.base import Constraint, check_count
from structgen.compilers.constraints import JsonSchema, as_constraint
from structgen.compilers.quotes.source_text import ANY_SOURCE, checked_locale
from structgen.compilers.reasoning import answer_of
from structgen.errors import UsageError
from structgen.extraction.examples import Examples, written_examples
from structgen.extraction.rows import Template
from structgen.generation.interface import Call, Model, Options, check_names, core_of
from structgen.guides.guide import Guide
from structgen.guides.interface import constraint_of

# A smaller chunk could not hold one sentence.
LEAST_CHUNK_TOKENS = 16


def for_extraction(output: Any) -> Constraint | Guide:
    """The output with fixed whitespace, under which each key is forced and costs no pass of the model."""
    if isinstance(output, Constraint | Guide):
        return output
    constraint = as_constraint(output)
    return JsonSchema(output, whitespace="spaced") if isinstance(constraint, JsonSchema) else constraint


class Plan:
    """An extraction's output, prompts and options. It can be pickled, for workers on other machines."""

    def __init__(
        self,
        output: Any,
        template: Template,
        options: Options,
        confidence: bool = False,
        examples: Examples | None = None,
        chunk_tokens: int | None = None,
        encoding: str | None = None,
    ) -> None:
        """`encoding` is that of a file of examples."""
        check_names(options)
        self.output, self.template, self.confidence = for_extraction(output), template, confidence
        self.options: Options = {"show_schema": "fields", **options}
        self.constraint = constraint_of(self.output) if isinstance(self.output, Guide) else self.output
        self.has_quotes = sourcing.has_quotes(self.constraint)
        self.locale = checked_locale(options.get("locale")) or sourcing.locale_of(self.constraint)
        if options.get("source") is not None:
            raise UsageError("each row's text is its own source. Leave source out.")
        if (self.has_quotes or chunk_tokens) and not template.document_field:
            raise UsageError(
                f"the instruction names the fields {template.fields}. Say which of them is the document to "
                "quote or split, with text_field or --text-field."
            )
        self.chunk_tokens = chunk_tokens
        # Only JSON values can be merged.
        self.can_split = isinstance(answer_of(self.constraint), JsonSchema) and bool(template.document_field)
        if chunk_tokens is not None:
            check_count("chunk_tokens", chunk_tokens, LEAST_CHUNK_TOKENS)
            if not self.can_split:
                raise UsageError(
                    "chunk_tokens needs a schema or a Python type, since only JSON can be merged"
                )
        answer = answer_of(self.constraint)
        self.examples = (
            []
            if examples is None
            else written_examples(examples, answer, template.for_examples(), self.locale, encoding)
        )

    def call_on(self, model: Model) -> Call:
        call = Call(core_of(model), self.output, self.options, self.examples)
        # A trial request makes a bad option or budget fail now, and not as an error of every row.
        call.quoting(ANY_SOURCE).request("?")
        return call

    def stored_options(self) -> dict[str, str]:
        """The options that a run must share with the run that it resumes."""
        examples = hashlib.sha256(json.dumps(self.examples).encode()).hexdigest() if self.examples else None
        own = {"confidence": self.confidence or None, "examples": examples, "chunk_tokens": self.chunk_tokens}
        # A validator's context may be any object, whose text may differ from one process to the next.
        # Drafts change only the speed.
        given = {**self.options, **own, "locale": self.locale, "context": None, "drafts": None}
        return {name: str(value) for name, value in given.items() if value is not None}
