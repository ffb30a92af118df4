"""The basic constraints: a regex, a choice of texts, and a JSON Schema or Python type."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, Literal, get_args

from structgen import _kernel
from structgen.compilers import charsets, expr
from structgen.compilers.base import Compiled, Constraint, one_of
from structgen.compilers.fsm import Fsm, is_interegular
from structgen.compilers.quotes import listed_source, places
from structgen.compilers.quotes.kinds import TEXT
from structgen.compilers.quotes.source_text import ANY_SOURCE, SourceText, checked_locale
from structgen.compilers.regex import lowering, parser, rehearsal, stock
from structgen.compilers.schema import diagnosis, drafts, report
from structgen.compilers.schema.compiler import SchemaCompiler
from structgen.compilers.schema.context import Context, Keyword
from structgen.compilers.schema.documents import Documents, subschemas
from structgen.compilers.schema.grounding import Grounder
from structgen.compilers.schema.normal_form import NormalForm
from structgen.compilers.schema.shapes import Term
from structgen.compilers.schema.source import EMPTY, Source, read_schema
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import (
    ConstraintError,
    LimitError,
    OutputError,
    StructgenError,
    UnsupportedError,
    UsageError,
    warn,
)

Dialect = Literal["openapi-3.0"]
DIALECTS = get_args(Dialect)

_REGEX_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}


@contextlib.contextmanager
def rejecting(text: str) -> Iterator[None]:
    """Turns an error in reading or validating an answer into an `OutputError`."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise OutputError(f"the output was rejected: {error}", text) from error


class Regex(Constraint):
    """The texts that `re.fullmatch(pattern, text, flags)` accepts."""

    _kind = "regex"

    def __init__(self, pattern: str | re.Pattern[str], flags: int = 0) -> None:
        if isinstance(pattern, re.Pattern):
            flags |= pattern.flags
            pattern = pattern.pattern
        if not isinstance(pattern, str):
            raise UsageError(f"a pattern is a str, not {type(pattern).__name__}")
        if not isinstance(flags, int) or int(flags) & ~int(sum(_REGEX_FLAGS) | re.UNICODE):
            raise UsageError(f"flags={flags!r} is not supported: use re.A, re.I, re.M, re.S or re.X")
        self._pattern, self._flags = pattern, int(flags) & ~int(re.UNICODE)

    @classmethod
    def builtin(cls, name: str) -> Regex:
        """A ready pattern: "email", "url", "date", "ip", "ipv4", "ipv6" or "semver"."""
        from structgen.compilers.everyday import PATTERNS

        return cls(PATTERNS[one_of("name", name, tuple(PATTERNS))])

    def _fields(self, typed: bool) -> dict[str, Any]:
        return {"regex": self._pattern, "flags": self._flags}

    def _compile(self, token_bytes: TokenBytes) -> Compiled:
        letters = "".join(letter for flag, letter in _REGEX_FLAGS.items() if self._flags & flag)
        try:
            tree = parser.parse(self._pattern, python=True, flags=letters)
            stock.check_with_re(self._pattern, self._flags)
        except UnsupportedError as error:
            raise UnsupportedError(
                f"can't enforce the regex\n{error}\nRewrite the pattern without it."
            ) from None
        except (ConstraintError, LimitError) as error:
            raise type(error)(f"can't read the regex\n{error}") from None
        texts = lowering.whole_match(tree, charsets.utf8)
        if rehearsal.has_lookaround(tree):
            rehearsal.rehearse(texts, [self._pattern])
        return Compiled(_kernel.Program(expr.lexeme(texts)))

    def __repr__(self) -> str:
        return f"Regex({self._pattern!r}" + (f", {re.RegexFlag(self._flags)!r})" if self._flags else ")")


class Choice(Constraint):
    """Exactly one of some texts."""

    _kind = "choice"

    def __init__(self, strings: Iterable[str]) -> None:
        if isinstance(strings, str | bytes) or not isinstance(strings, Iterable):
            raise UsageError(
                f'Choice takes a list of strings, such as Choice(["yes", "no"]), not {strings!r:.60}'
            )
        self._strings = tuple(strings)
        for text in self._strings:
            if not isinstance(text, str):
                raise UsageError(
                    f"the choice {text!r:.60} is not a string. For other values, use Literal[...]."
                )

    def _fields(self, typed: bool) -> dict[str, Any]:
        return {"choice": self._strings}

    def _compile(self, token_bytes: TokenBytes) -> Compiled:
        try:
            return Compiled(_kernel.Program(expr.words(text.encode() for text in self._strings)))
        except UnicodeEncodeError as error:
            raise ConstraintError(
                f"the choice {error.object!r:.60} has a lone surrogate, which is not text"
            ) from None

    def __repr__(self) -> str:
        return f"Choice({list(self._strings)!r})"


class JsonSchema(Constraint):
    """JSON that satisfies a schema (a dict, a bool or JSON text) or a Python type.

    `documents` maps URIs to the other schemas that "$ref" may name. With `dialect="openapi-3.0"`,
    `"nullable": true` allows null. `source` is the text that quotes come from, and `locale` says how it
    writes numbers and dates.
    """

    _kind = "json_schema"
    # This is true for one chunk of a long text, which may lack any of the facts. See `schema/partial.py`.
    _is_partial = False

    def __init__(
        self,
        schema: Any,
        *,
        key_order: Literal["declared", "any"] = "declared",
        whitespace: Literal["flexible", "spaced", "compact"] = "flexible",
        unsupported: Literal["error", "relax"] = "error",
        documents: Mapping[str, Any] | None = None,
        dialect: Dialect | None = None,
        source: str | None = None,
        locale: str | None = None,
    ) -> None:
        self._dialect = None if dialect is None else one_of("dialect", dialect, DIALECTS)
        self._key_order = one_of("key_order", key_order, ("declared", "any"))
        self._whitespace = one_of("whitespace", whitespace, ("flexible", "spaced", "compact"))
        self._unsupported = one_of("unsupported", unsupported, ("error", "relax"))
        self._type: Any = None
        self._adapter: Any = None
        # The parser is made on demand. It is kept in a list, which the copies for each source share.
        self._typed_parser: list[Callable[[str, Any], Any]] = []
        if isinstance(schema, str):
            schema = read_schema(schema)
        elif not isinstance(schema, (dict, bool)):
            # This import is late because Pydantic takes long to load.
            from structgen.compilers import python_types

            if dialect:
                raise UsageError("dialect= says how to read a schema. For a Python type, leave it out.")
            self._type = schema
            self._adapter, schema = python_types.read_type(schema)
        if documents is not None and not isinstance(documents, Mapping):
            raise UsageError("documents maps URIs to schemas")
        self._source = Source(schema)
        self._documents = Source(dict(documents)) if documents else EMPTY
        self._quote_kinds = self._source.quote_kinds | self._documents.quote_kinds
        self._locale = checked_locale(locale)
        self._source_text = (
            SourceText(source, self._locale) if self._quote_kinds and source is not None else None
        )
        if self._adapter is None and (self._source.has_nullable or self._documents.has_nullable):
            self._warn_of_ignored_nullable()

    @property
    def _text(self) -> str:
        return self._source.text

    def _warn_of_ignored_nullable(self) -> None:
        with contextlib.suppress(StructgenError):  # The compile reports a malformed schema.
            if message := report.ignored_nullable(self._open()):
                warn(UserWarning(message))

    def _fields(self, typed: bool) -> dict[str, Any]:
        return {
            "json_schema": self._type if typed and self._type is not None else json.loads(self._text),
            "key_order": self._key_order,
            "whitespace": self._whitespace,
            "unsupported": self._unsupported,
            "documents": json.loads(self._documents.text),
            # The defaults are left out, so that the digests in stored extraction logs still match.
            **({"dialect": self._dialect} if self._dialect else {}),
            **({"source": self._source_text.text} if self._source_text else {}),
            **({"locale": self._locale} if self._locale else {}),
            **({"chunk": self._chunk_readings()} if self._is_partial else {}),
        }

    @classmethod
    def _from_fields(cls, first: Any, /, chunk: Any = None, **others: Any) -> Constraint:
        # Pydantic would take None for a type.
        if first is None:
            raise ConstraintError("a schema is an object or a boolean, not null")
        schema = cls(first, **others)
        if chunk is None:
            return schema
        source = listed_source.ListedSource(chunk, others.get("source"), schema._locale)
        return schema._with_source(source)._changed(_is_partial=True)

    def _chunk_readings(self) -> listed_source.Table:
        """A chunk's own text does not say what its numbers and dates read as, so those travel with it."""
        typed_kinds = sorted(self._quote_kinds - {TEXT})
        return listed_source.table_of(self._source_text, typed_kinds) if self._source_text else {}

    def _with_schemas(self, change: Callable[[Any], Constraint]) -> Constraint:
        return change(self)

    def _with_source(self, source: SourceText) -> JsonSchema:
        return self._changed(_source_text=source, _locale=source.locale) if self._quote_kinds else self

    def _identity(self) -> object:
        return (
            self._text,
            self._key_order,
            self._whitespace,
            self._unsupported,
            self._documents.text,
            self._dialect,
            self._source_text and self._source_text.text,
            self._locale,
            self._is_partial and json.dumps(self._chunk_readings()),
        )

    def _described(self) -> Any:
        """The schema for a model to read.

        For a Python type this is Pydantic's schema, which names formats that ours spells out as patterns.
        """
        if self._adapter:
            from structgen.compilers import python_types

            schema = python_types.describe(self._adapter)
        else:
            schema = json.loads(self._text)
        pending = [(schema, "")] if isinstance(schema, dict) else []
        while pending:
            part, key = pending.pop()
            # Pydantic repeats each key as a title, which tells the model nothing.
            title = part.get("title")
            if isinstance(title, str) and title.lower() == key.replace("_", " ").lower():
                del part["title"]
            pending += [(inner, str(steps[-1])) for inner, steps in subschemas(part)]
        return schema

    def _open(self) -> Documents:
        return Documents(self._source, self._documents, drafts.OPENAPI if self._dialect else drafts.DEFAULT)

    def _compiler(self) -> SchemaCompiler:
        return SchemaCompiler(self._open(), self._whitespace, self._key_order == "any", self._context())

    def _context(self) -> Context:
        return Context(self._unsupported == "relax", self._source_text)

    def _normal_form(self) -> tuple[NormalForm, Term]:
        """The normal form of the schema's terms, and the term of its root."""
        documents = self._open()
        return NormalForm(documents, self._context()), (documents.root,)

    def _compile(self, token_bytes: TokenBytes) -> Compiled:
        return Compiled(*self._compiler().program(self._is_partial))

    def _keywords(self) -> tuple[list[Keyword], list[Keyword]]:
        return report.classify(self._open())

    def _violations(self, value: Any) -> list[Any] | None:
        """The errors that the `jsonschema` package finds in a value, or None if it can't tell."""
        schema, documents = json.loads(self._text), json.loads(self._documents.text)
        return diagnosis.violations(
            schema, documents, value, is_openapi=bool(self._dialect), source=self._source_text
        )

    def _why_empty(self) -> str:
        place = self._compiler().contradiction()
        if (
            self._source_text
            and not _kernel.Recognizer(self._with_source(ANY_SOURCE)._compiler().program()[0]).is_empty()
        ):
            return f"the source has nothing to quote for {place}.\nIf a text may lack it, allow null there."
        return f"no value satisfies the schema at {place}"

    def _plain_value(self, text: str) -> Any:
        return json.loads(text)

    def _dumped(self, value: Any, text: str) -> Any:
        return self._dumped_with_places(value)[0]

    def _dumped_with_places(self, value: Any) -> tuple[Any, places.Places]:
        dump = self._adapter.dump_python(value, mode="json", by_alias=True) if self._adapter else value
        return places.flattened(value, dump) if self._quote_kinds else (dump, {})

    def _typed_parts(self) -> list[Any]:
        return [self] if self._adapter else []

    def _parse_as_type(self, text: str, context: Any) -> Any:
        if not self._typed_parser:
            from structgen.compilers import python_types

            self._typed_parser.append(python_types.parser(self._adapter))
        return self._typed_parser[0](text, context)

    def _grounded(self, text: str) -> Any:
        """An answer as JSON data that holds its quotes. For a Python type, numbers keep all their digits."""
        data = json.loads(text, parse_float=Decimal if self._adapter else float)
        if not self._source_text:
            return data
        form, root = self._normal_form()
        return Grounder(form, self._source_text).ground(root, data)

    def _value_of(self, grounded: Any, context: Any) -> Any:
        if not self._adapter:
            return grounded
        from structgen.compilers.python_types import quotes

        with quotes.handing_over(grounded, self._source_text) as text:
            return self._parse_as_type(text, context)

    def _parse(self, text: str, context: Any = None) -> Any:
        with rejecting(text):
            if self._source_text:
                return self._value_of(self._grounded(text), context)
            return self._parse_as_type(text, context) if self._adapter else json.loads(text)

    def __repr__(self) -> str:
        return f"JsonSchema({self._type!r})" if self._adapter else f"JsonSchema({self._text:.200})"


def as_constraint(output: Any) -> Constraint:
    """The constraint for whatever a user may pass as the `output` of a call."""
    if isinstance(output, Constraint):
        return output
    if isinstance(output, re.Pattern):
        return Regex(output)
    if not isinstance(output, dict) and is_interegular(output):
        return Fsm.from_interegular(output)
    if isinstance(output, str | list | tuple):
        raise UsageError(
            f"{output!r:.60} is not an output type. Say what it is: Regex(pattern), Choice(strings) or "
            "JsonSchema(text)."
        )
    return JsonSchema(output)
