"""The constraint that a grammar is."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from structgen.compilers.base import Constraint, TokenBytes, one_of
from structgen.compilers.composition import Composite, part_from_data
from structgen.compilers.expr import Expr
from structgen.errors import ConstraintError, LimitError, StructgenError, UsageError
from structgen.files import read_text

MAX_CHARACTERS = 200_000

BUILTIN = ("arithmetic", "csv", "json", "sql")
_PACKAGE = Path(__file__).parents[2]


def _maps_names(definitions: Any) -> bool:
    return isinstance(definitions, Mapping) and all(isinstance(name, str) for name in definitions)


class Grammar(Composite):
    """The texts of a grammar in Lark's syntax or in GBNF.

    `start` names another rule than "start" or "root". `definitions` gives outputs, or exact texts, that
    take the place of rules and terminals, by name.
    """

    _kind = "grammar"
    _title = "the grammar"

    def __init__(
        self, text: str, *, start: str | None = None, definitions: Mapping[str, Any] | None = None
    ) -> None:
        if not isinstance(text, str):
            raise UsageError(
                f"a grammar is a str, not a {type(text).__name__}. For a path, use Grammar.from_file."
            )
        if len(text) > MAX_CHARACTERS:
            raise LimitError(
                f"a grammar of {len(text):,} characters passes the limit of {MAX_CHARACTERS:,}.\n"
                "Pass long lists of texts as a Choice in definitions=."
            )
        if not isinstance(start, str | None) or not (definitions is None or _maps_names(definitions)):
            raise UsageError("start is a rule's name, and definitions maps names to outputs")
        if re.fullmatch(r"[\w./\\-]+", text):
            raise UsageError(f"{text!r} is no grammar's text. Use Grammar.from_file or Grammar.builtin.")
        if found := re.search("[\ud800-\udfff]", text):
            raise ConstraintError(f"the grammar has a lone surrogate at character {found.start()}")
        self._text, self._start, self._names = text.removeprefix("\ufeff"), start, tuple(definitions or ())
        self._take_parts((definitions or {}).values())

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        *,
        start: str | None = None,
        definitions: Mapping[str, Any] | None = None,
    ) -> Grammar:
        grammar = cls(read_text(os.fspath(path)).replace("\r\n", "\n"), start=start, definitions=definitions)
        grammar._title = os.fspath(path)
        return grammar

    @classmethod
    def builtin(
        cls, name: str, *, start: str | None = None, definitions: Mapping[str, Any] | None = None
    ) -> Grammar:
        """One that structgen ships: "arithmetic", "csv", "json" or "sql"."""
        # A wheel has the folder inside the package, and a clone beside it.
        folder = _PACKAGE / "grammars" if (_PACKAGE / "grammars").is_dir() else _PACKAGE.parent / "grammars"
        path = folder / f"{one_of('name', name, BUILTIN)}.lark"
        return cls.from_file(path, start=start, definitions=definitions)

    def _fields(self, typed: bool) -> dict[str, Any]:
        definitions = dict(zip(self._names, self._parts, strict=True))
        return {"grammar": self._text, "start": self._start, "definitions": definitions}

    @classmethod
    def _from_fields(cls, first: Any, /, definitions: Any = None, **others: Any) -> Constraint:
        parts = {name: part_from_data(part) for name, part in (definitions or {}).items()}
        return cls(first, definitions=parts, **others)

    def _expression(self, parts: list[Expr], token_bytes: TokenBytes) -> Expr:
        from structgen.compilers.grammar import compiler  # Lark takes long to import

        given = dict(zip(self._names, parts, strict=True))
        try:
            return compiler.expression(self._text, self._start, given, token_bytes)
        except StructgenError as error:
            raise type(error)(f"can't use {self._title}: {error}") from None
        except RecursionError:
            raise LimitError(
                f"{self._title} nests deeper than Python's recursion limit.\nFlatten it."
            ) from None

    def __repr__(self) -> str:
        return f"Grammar({self._text!r:.200})"
