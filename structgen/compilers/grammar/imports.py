"""Carries out a Lark grammar's `%import`, `%override` and `%extend`.

Only Lark's own grammars are read from disk here. Other files come as texts, from `files`.
"""

from __future__ import annotations

import dataclasses
import importlib.util
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from structgen.compilers.grammar import lark_syntax, nodes
from structgen.compilers.grammar.files import file_of
from structgen.compilers.grammar.nodes import Import, Name, Node, Source
from structgen.errors import LimitError, UnsupportedError

_LIBRARIES = ("common", "lark", "python", "unicode")
MAX_DEFINITIONS = 20_000


@cache
def _library(name: str) -> Source:
    # Lark itself is slow to import, and only its files are needed.
    spec = importlib.util.find_spec("lark")
    assert spec and spec.origin
    text = (Path(spec.origin).parent / "grammars" / f"{name}.lark").read_text(encoding="utf-8")
    return _Importer({}).read(text, f"{name}.lark")


def read(text: str, files: Mapping[str, str]) -> Source:
    """A grammar with all that it imports. `files` has the texts of other files, by their relative paths."""
    return _Importer(files).read(text, "")


class _Importer:
    """Reads grammars, and each of the files that they import only once."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files
        # A file that is being read has None here.
        self._read: dict[str, Source | None] = {}

    def read(self, text: str, file: str) -> Source:
        source = lark_syntax.read(text, file)
        for module in dict.fromkeys(one.module for one in source.imports):
            imports = [one for one in source.imports if one.module == module]
            _copy(imports, self._module(imports[0], file), source)
        # As in Lark, a change may stand before the definition that it changes.
        for kind, name, new in source.changes:
            if (old := source.definitions.get(name)) is None:
                new.place.fail(f"there is no {name} to {kind}")
            if kind == "extend" and new.parameters != old.parameters:
                new.place.fail(f"these are not the parameters of {name}")
            if kind == "extend" and old.body and new.body:
                new = old._replace(body=nodes.either(old.body, new.body), uses=[*old.uses, *new.uses])
            source.definitions[name] = new
        return source

    def _module(self, wanted: Import, importer: str) -> Source:
        if wanted.module in _LIBRARIES:
            return _library(wanted.module)
        file = file_of(wanted.module, importer)
        if file not in self._files:
            wanted.place.fail(
                f"only {', '.join(_LIBRARIES)} and, for Grammar.from_file, .name for a file name.lark beside "
                "the grammar can be imported",
                UnsupportedError,
            )
        if file not in self._read:
            self._read[file] = None
            self._read[file] = self.read(self._files[file], file)
        return self._read[file] or wanted.place.fail("these files import each other in a circle")


def _copy(imports: list[Import], module: Source, source: Source) -> None:
    """Defines the imported names, and what they use under names that no grammar can write.

    An imported rule uses the other imports under their new names, so a change to those applies to it too.
    """
    aliases = {one.name.name: one.alias.name for one in imports}
    pending = []
    for _, _, name, alias in imports:
        if name.name not in module.definitions and name.place:
            name.place.fail(f"{imports[0].module} has no {name.name}")
        pending.append((name.name, alias.name, alias.place))
    for old_name, new_name, place in pending:  # The loop appends the definitions that each one uses.
        definition = module.definitions[old_name]
        if place is None and new_name in source.definitions:
            continue
        new_names = {use.name: f"{imports[0].module}.{use.name}" for use in definition.uses}
        if not definition.is_terminal:
            new_names |= {name: aliases[name] for name in new_names.keys() & aliases.keys()}
        uses: list[Name] = []
        body = definition.body and _renamed(definition.body, new_names, uses)
        source.define(new_name, definition._replace(body=body, place=place or definition.place, uses=uses))
        if len(source.definitions) > MAX_DEFINITIONS:
            imports[0].place.fail(f"imports exceed the limit of {MAX_DEFINITIONS:,} definitions", LimitError)
        pending += [
            (old, new, None) for old, new in new_names.items() if old in module.definitions and "." in new
        ]


def _renamed(node: Node, new_names: Mapping[str, str], uses: list[Name]) -> Node:
    """A copy of the node with new names, which it adds to `uses`."""
    changed = {}
    for field in dataclasses.fields(node):
        value = getattr(node, field.name)
        if field.name in ("items", "arguments"):
            changed[field.name] = tuple(_renamed(item, new_names, uses) for item in value)
        elif isinstance(value, Node):
            changed[field.name] = _renamed(value, new_names, uses)  # type: ignore[assignment]
    copy = dataclasses.replace(node, **changed) if changed else node  # type: ignore[arg-type]
    if isinstance(copy, Name) and copy.name in new_names:
        copy.name = new_names[copy.name]
        uses.append(copy)
    return copy
