"""The public `Grammar` constraint. It checks its arguments, and leaves the compiling to `compiler`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from structgen.compilers.base import Constraint, one_of
from structgen.compilers.composition import Composite, part_from_data
from structgen.compilers.expr import Expr
from structgen.compilers.grammar.files import read_with_imports
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import ConstraintError, LimitError, StructgenError, UsageError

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
    that exact text. With `lexer="longest"`, a text is split into terminals as Lark's lexer does it.
    """

    _kind = "grammar"
    # Error messages call the grammar this. A grammar from a file has its path here.
    _title = "the grammar"
    # A grammar from a file has the text of each file that it imports.
    _files: Mapping[str, str] = {}

    def __init__(
        self,
        text: str,
        *,
        start: str | None = None,
        definitions: Mapping[str, Any] | None = None,
        lexer: Literal["any", "longest"] = "any",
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
        self._start, self._lexer = start, one_of("lexer", lexer, ("any", "longest"))
        self._names = tuple(definitions or ())
        self._take_parts((definitions or {}).values())

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        *,
        start: str | None = None,
        definitions: Mapping[str, Any] | None = None,
        lexer: Literal["any", "longest"] = "any",
    ) -> Grammar:
        """Reads a grammar from a file, and the files beside it that it imports. Errors then name the file."""
        text, files = read_with_imports(os.fspath(path))
        grammar = cls(text, start=start, definitions=definitions, lexer=lexer)._with_files(files)
        grammar._title = os.fspath(path)
        return grammar

    def _with_files(self, files: Mapping[str, str]) -> Grammar:
        if sum(len(name + text) for name, text in files.items()) + len(self._text) > MAX_CHARACTERS:
            raise LimitError(f"a grammar and its imports exceed the limit of {MAX_CHARACTERS:,} characters")
        self._files = files
        return self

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
        fields = {"grammar": self._text, "start": self._start, "definitions": definitions}
        # Without these two, an older release can read the fields too.
        newer = {"lexer": self._lexer != "any" and self._lexer, "files": self._files}
        return fields | {name: value for name, value in newer.items() if value}

    @classmethod
    def _from_fields(
        cls, first: Any, /, definitions: Any = None, files: Any = None, **others: Any
    ) -> Constraint:
        parts = {name: part_from_data(part) for name, part in (definitions or {}).items()}
        return cls(first, definitions=parts, **others)._with_files(files or {})

    def _expression(self, parts: list[Expr], token_bytes: TokenBytes) -> Expr:
        from structgen.compilers.grammar import compiler  # Most programs have no grammar.

        given = dict(zip(self._names, parts, strict=True))
        settings = compiler.Settings(self._start, given, self._files, self._lexer == "longest")
        try:
            return compiler.expression(self._text, settings, token_bytes)
        except StructgenError as error:
            raise type(error)(f"can't use {self._title}: {error}") from None
        except RecursionError:
            raise LimitError(
                f"{self._title} nests deeper than Python's recursion limit.\nFlatten it."
            ) from None

    def __repr__(self) -> str:
        return f"Grammar({self._text!r:.200})"
