"""The public `Grammar` constraint. It checks its arguments, and leaves the compiling to `compiler`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from structgen.compilers.base import Constraint, one_of
from structgen.compilers.composition import Composite, part_from_data
from structgen.compilers.expr import Expr
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import ConstraintError, LimitError, StructgenError, UsageError
from structgen.files import read_text

MAX_CHARACTERS = 200_000

BUILTIN = ("arithmetic", "csv", "json", "sql")
_PACKAGE = Path(__file__).parents[2]


def _maps_names(definitions: Any) -> bool:
    """Whether the value is a mapping whose keys are all strings."""
    return isinstance(definitions, Mapping) and all(isinstance(name, str) for name in definitions)


class Grammar(Composite):
    """The texts of a grammar in Lark's syntax or in GBNF.

    `start` names the rule to start from, which by default is "start" in Lark and "root" in GBNF.
    `definitions` maps the names of rules and terminals to what replaces them: any output, or a string for
    that exact text.
    """

    _kind = "grammar"
    # Error messages call the grammar this. A grammar from a file has its path here.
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
                f"a grammar of {len(text):,} characters exceeds the limit of {MAX_CHARACTERS:,}.\n"
                "Pass long lists of texts as a Choice in definitions=."
            )
        if not isinstance(start, str | None) or not (definitions is None or _maps_names(definitions)):
            raise UsageError("start is a rule's name, and definitions maps names to outputs")
        # A text that looks like a path or a name is a mistaken call, since it can't hold a rule.
        if re.fullmatch(r"[\w./\\-]+", text):
            raise UsageError(f"{text!r} is not a grammar. Use Grammar.from_file or Grammar.builtin.")
        if found := re.search("[\ud800-\udfff]", text):
            raise ConstraintError(f"the grammar has a lone surrogate at character {found.start()}")
        self._text = text.removeprefix("\ufeff")  # An editor may have put a byte order mark first.
        self._start = start
        self._names = tuple(definitions or ())
        self._take_parts((definitions or {}).values())

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        *,
        start: str | None = None,
        definitions: Mapping[str, Any] | None = None,
    ) -> Grammar:
        """Reads a grammar from a file. Errors in the grammar then name that file."""
        grammar = cls(read_text(os.fspath(path)).replace("\r\n", "\n"), start=start, definitions=definitions)
        grammar._title = os.fspath(path)
        return grammar

    @classmethod
    def builtin(
        cls, name: str, *, start: str | None = None, definitions: Mapping[str, Any] | None = None
    ) -> Grammar:
        """A grammar that structgen ships: "arithmetic", "csv", "json" or "sql"."""
        # A wheel has the folder inside the package, and a clone has it beside the package.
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
        from structgen.compilers.grammar import compiler  # Lark is slow to import.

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
