"""The values that a quote becomes. Offsets count characters, so `source[start:end]` is the text."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

from structgen.compilers.quotes.kinds import TEXT, TYPES, fields_of

T = TypeVar("T")


class Quote(str):
    """A string that stands in the source, from `start` to `end`. `page` counts from 1, if there are pages.

    All three are None for a quote that was made without a source, as by validating stored JSON.
    """

    start: int | None = None
    end: int | None = None
    page: int | None = None

    @classmethod
    def __get_pydantic_core_schema__(cls, annotation: Any, handler: Any) -> Any:
        # This import is late because Pydantic takes long to load.
        from structgen.compilers.quotes import core_schemas

        return core_schemas.for_quote(cls)


class Quoted(Generic[T]):
    """A `value` that structgen has read from the source's `text`, which stands from `start` to `end`.

    `ambiguous` says that the text could mean another value too. Order comparisons go by the value.
    """

    def __init__(
        self,
        value: T,
        text: str,
        start: int | None = None,
        end: int | None = None,
        ambiguous: bool = False,
        page: int | None = None,
    ) -> None:
        self.value, self.text, self.start, self.end = value, text, start, end
        self.ambiguous, self.page = ambiguous, page

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quoted) and fields_of(self) == fields_of(other)

    def __hash__(self) -> int:
        return hash(self.text)

    def __lt__(self, other: Any) -> bool:
        return bool(self.value < _value_of(other))

    def __le__(self, other: Any) -> bool:
        return bool(self.value <= _value_of(other))

    def __gt__(self, other: Any) -> bool:
        return bool(self.value > _value_of(other))

    def __ge__(self, other: Any) -> bool:
        return bool(self.value >= _value_of(other))

    def __repr__(self) -> str:
        shown = {name: value for name, value in fields_of(self).items() if value is not None}
        return f"Quoted({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    @classmethod
    def __get_pydantic_core_schema__(cls, annotation: Any, handler: Any) -> Any:
        from structgen.compilers.quotes import core_schemas

        return core_schemas.for_quoted(cls, annotation)


Found = Quote | Quoted[Any]


def _value_of(other: Any) -> Any:
    return other.value if isinstance(other, Quoted) else other


def quote_at(text: str, start: int | None, end: int | None, page: int | None) -> Quote:
    quote = Quote(text)
    quote.start, quote.end, quote.page = start, end, page
    return quote


def kind_of(found: Found) -> str:
    if isinstance(found, Quote):
        return TEXT
    return next(kind for kind, own_type in TYPES.items() if isinstance(found.value, own_type))


def text_of(found: Found) -> str:
    return found.text if isinstance(found, Quoted) else str(found)
