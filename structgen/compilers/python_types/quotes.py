"""Hands the quotes of a finished answer to the validators in `quotes/core_schemas.py`.

Pydantic validates an answer as JSON text, in which a quote is only a string. So `handing_over` lays the
answer's quotes ready, and their validators pick them up. Pydantic's own context is left to the user.
"""

from __future__ import annotations

import collections
import contextlib
import copy
import json
import weakref
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pydantic
from pydantic_core import SchemaValidator, core_schema

from structgen.compilers.python_types import core
from structgen.compilers.quotes import core_schemas, values
from structgen.compilers.quotes.kinds import TEXT
from structgen.compilers.quotes.source_text import SourceText
from structgen.compilers.quotes.values import Found, Quote, Quoted
from structgen.errors import UnsupportedError


class _Answer:
    """The quotes of the answer that is being validated."""

    def __init__(self, source: SourceText | None) -> None:
        self._source = source
        # Both are listed by the quotes' kind and text.
        self._quotes: dict[tuple[str, str], list[Found]] = collections.defaultdict(list)
        self._taken: dict[tuple[str, str], list[weakref.ref[Found]]] = collections.defaultdict(list)

    def as_json(self, data: Any) -> str:
        """Writes data that holds quotes as JSON, and remembers them in order."""
        if isinstance(data, Quote | Quoted):
            self._quotes[values.kind_of(data), values.text_of(data)].append(data)
            data = values.text_of(data)
        if isinstance(data, dict):
            return (
                "{"
                + ",".join(f"{self.as_json(key)}:{self.as_json(item)}" for key, item in data.items())
                + "}"
            )
        if isinstance(data, list):
            return "[" + ",".join(map(self.as_json, data)) + "]"
        return str(data) if isinstance(data, Decimal) else json.dumps(data)

    def take(self, kind: str, text: str) -> Found:
        """A copy of the next quote with this text. They go round, since a union may ask for one twice."""
        if placed := self._quotes.get((kind, text)):
            taken = self._taken[kind, text]
            quote = copy.copy(placed[len(taken) % len(placed)])
            taken.append(weakref.ref(quote))
            return quote
        # A validator of the user's has changed the string, or a union is trying another of its types.
        if self._source and (found := self._source.occurrences(kind, text)):
            return copy.copy(found[0])
        raise ValueError(f"the source has no {'such text' if kind == TEXT else kind} {text!r:.80}")

    def settle(self) -> None:
        """Gives the quotes that validation has kept their places in order.

        The copies that went to a union's losing alternatives have used up turns, but are gone by now.
        """
        for key, taken in self._taken.items():
            kept = [quote for reference in taken if (quote := reference()) is not None]
            if len(taken) > len(kept) == len(self._quotes[key]):
                for quote, placed in zip(kept, self._quotes[key], strict=True):
                    quote.start, quote.end, quote.page = placed.start, placed.end, placed.page


@contextlib.contextmanager
def handing_over(data: Any, source: SourceText | None) -> Iterator[str]:
    """Gives the JSON text of data that holds quotes. Validating it in the block yields those quotes."""
    answer = _Answer(source)
    token = core_schemas.quote_finder.set(answer.take)
    try:
        yield answer.as_json(data)
        answer.settle()
    finally:
        core_schemas.quote_finder.reset(token)


def _is_a_checked_quote(schema: Any) -> bool:
    """Pydantic checks a quote's pattern in a later step of a chain, which returns a plain string."""
    return schema["type"] == "chain" and TEXT in map(core_schemas.kind_of, core.parts(schema["steps"][0]))


def _keeping_the_quote(quote: Any, later_steps: Any) -> Any:
    checked = later_steps(quote)
    return quote if checked == quote else checked


def _mended(part: Any) -> Any:
    """A copy of a core schema, or of anything in it, in which each such chain returns the quote itself."""
    if type(part) in (list, tuple):
        return type(part)(map(_mended, part))
    if type(part) is not dict:
        return part
    is_schema = isinstance(part.get("type"), str)
    mended = {key: value if is_schema and key == "default" else _mended(value) for key, value in part.items()}
    if is_schema and _is_a_checked_quote(part):
        first, *later = mended["steps"]
        checks = core_schema.no_info_wrap_validator_function(
            _keeping_the_quote, core_schema.chain_schema(later)
        )
        mended["steps"] = [first, checks]
    return mended


def validator_for(adapter: pydantic.TypeAdapter[Any]) -> Any:
    """The adapter or, if the type has a quote with a pattern, a validator that keeps that quote's offsets."""
    if not any(map(_is_a_checked_quote, core.parts(adapter.core_schema))):
        return adapter
    try:
        # Without this argument, each model would use its own validator, and not the mended schema.
        return SchemaValidator(_mended(adapter.core_schema), _use_prebuilt=False)
    except TypeError:
        raise UnsupportedError(
            f"Pydantic {pydantic.VERSION} would lose the offsets of a Quote with a pattern. Upgrade Pydantic."
        ) from None
