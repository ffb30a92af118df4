"""The interface through which arrays and objects get expressions for the values inside them.

`emitter` hands each container to `arrays` or `objects`, and those need the emitter again for the container's
items and members. They depend on this protocol, so that imports point one way.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Protocol

from structgen.compilers.charsets import Spelling
from structgen.compilers.expr import Expr
from structgen.compilers.schema.normal_form import NormalForm
from structgen.compilers.schema.shapes import Shape, String, Term
from structgen.compilers.schema.syntax import Style, Syntax


class KeyStyle(Protocol):
    """How an object's keys are written. The module `strings` does it for JSON, and has the details."""

    def closed_spellings(self, texts: Collection[str]) -> tuple[list[bytes], list[int]]: ...

    def closed(self, shape: String, spell: Spelling | None = None, is_compared: bool = False) -> Expr: ...

    def without(self, content: Expr, texts: Collection[str], words: Expr | None = None) -> Expr: ...


class ValueEmitter(Protocol):
    """What the modules for arrays and objects need of `emitter.Emitter`."""

    # The normal form reduces a term to shapes. Its context counts work and records relaxed keywords.
    form: NormalForm
    style: Style
    # The punctuation in the style's whitespace.
    syntax: Syntax
    keys: KeyStyle

    def member(self, key: str, term: Term) -> Expr:
        """Like `value`, for the value of a named key."""

    def listed_spellings(self, shape: Shape) -> dict[bytes, bytes | None] | None:
        """Maps the text of each of a shape's values to its second spelling, or to None if it has only one.

        Returns None if the shape does not list its values, or if some value has many spellings.
        """

    def value(self, term: Term) -> Expr:
        """The texts of the values that satisfy a term.

        The result may be a rule that is filled in later. Put it in other expressions, but don't look inside.
        """

    def unique_item(self, term: Term) -> Expr:
        """Like `value`, for an item that is compared with the other items of its array.

        No object in such an item may repeat a key, since a repeated key could disguise an equal object.
        """

    def unique_item_program(self, term: Term) -> Expr | None:
        """Like `unique_item`, but as a finished program of its own.

        The kernel can list such a program's values while it loads the array. The result is None if the array
        lies inside that same item, because the item's program is not finished yet.
        """
