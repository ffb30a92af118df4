"""Reads a pattern, in Python's dialect or a JSON Schema's.

A schema's dialect is ECMA-262, plus the spellings that people carry over from Python and Rust and
that mean nothing else there: inline flags, named groups, and the anchors A, Z and z.
"""

from __future__ import annotations

import re
import unicodedata
from typing import NoReturn

from structgen.compilers import charsets
from structgen.compilers.charsets import CharSet
from structgen.compilers.regex import classes, tree
from structgen.compilers.regex.tree import Chars, Either, Look, Repeat, Sequence, Tree
from structgen.errors import ConstraintError, LimitError, StructgenError, UnsupportedError

MAX_LENGTH = 200_000
MAX_NESTING = 100

_COUNT = re.compile(r"\{([0-9]*)(,?)([0-9]*)\}")
_FLAGS = re.compile(r"([aimsux]*)(?:-([imsx]+))?([:)])")
_NAME = re.compile(r"P?<[^>=!][^>]*>")
_OCTAL = re.compile(r"0[0-7]{0,2}|[0-7]{3}")
_OCTAL_IN_CLASS = re.compile(r"[0-7]{1,3}")
_HEX = re.compile(r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|[ux]\{([0-9a-fA-F]{1,6})\}")
_LOW_SURROGATE = re.compile(r"\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_BACK_REFERENCE = re.compile(r"[1-9][0-9]?|k<[^>]*>")
_BRACED = re.compile(r"\{([\w =&.^-]{1,100})\}|([LMNPSZC])")
_RUST_OPERATORS = ("[", "&&", "--", "~~")
_CONTROLS = {"a": 7, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11}
_QUANTIFIERS: dict[str, tuple[int, int | None]] = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_LOOKS = {"=": (True, False), "!": (True, True), "<=": (False, False), "<!": (False, True)}


def excerpt(text: str, start: int, end: int, note: str) -> str:
    """The text around a span, with carets under it."""
    begin = max(0, start - 40)
    before = ("..." if begin else "") + text[begin:start]
    line = before + text[start : start + 60]
    shown = "".join(c if c.isprintable() else " " for c in line)
    indent = sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in before)
    return f"  {shown}\n  {' ' * indent}{'^' * min(max(end - start, 1), 60)} {note}"


def parse(source: str, *, python: bool, wide: bool = False, flags: str = "") -> Tree:
    """`wide` picks a schema pattern's wide reading (see `classes`)."""
    if len(source) > MAX_LENGTH:
        raise LimitError(
            f"a pattern of {len(source):,} characters passes the limit of {MAX_LENGTH:,}.\n"
            "For a long list of fixed texts, use Choice or enum."
        )
    parser = _Parser(source, python, wide, frozenset(flags))
    parsed = parser.alternatives(0)
    if parser.at < len(source):
        parser.fail(parser.at, "this closes no group")
    return parsed


class _Parser:
    def __init__(self, source: str, python: bool, wide: bool, flags: frozenset[str]) -> None:
        self.source, self.python, self.wide, self.flags = source, python, wide, flags
        self.at = 0

    @property
    def like_rust(self) -> bool:
        """In a schema, the flag "u" marks a Pydantic field's pattern."""
        return "u" in self.flags and not self.python

    def fail(self, start: int, note: str, error: type[StructgenError] = ConstraintError) -> NoReturn:
        raise error(excerpt(self.source, start, self.at, note))

    def take(self, text: str) -> bool:
        found = self.source.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.source, self.at)
        self.at = found.end() if found else self.at
        return found

    def next(self, start: int, note: str) -> str:
        if self.at == len(self.source):
            self.fail(start, note)
        self.at += 1
        return self.source[self.at - 1]

    def skip_ignored(self) -> None:
        while True:
            verbose = "x" in self.flags
            if verbose and self.source[self.at : self.at + 1] in tuple(" \t\n\r\f\v"):
                self.at += 1
            elif verbose and self.take("#"):
                self.skip_to("\n")
            elif self.take("(?#"):
                start = self.at - 3
                if not self.skip_to(")"):
                    self.fail(start, "this comment is not closed")
            else:
                return

    def skip_to(self, end: str) -> bool:
        while self.at < len(self.source):
            if self.take(end):
                return True
            self.at = min(self.at + 1 + (self.source[self.at] == "\\"), len(self.source))
        return False

    def alternatives(self, depth: int) -> Tree:
        options = [self.sequence(depth)]
        while self.take("|"):
            options.append(self.sequence(depth))
        return options[0] if len(options) == 1 else Either(tuple(options))

    def sequence(self, depth: int) -> Tree:
        items: list[Tree] = []
        self.skip_ignored()
        while self.at < len(self.source) and self.source[self.at] not in "|)":
            item = self.atom(depth)
            self.skip_ignored()
            start = self.at
            if counts := self.quantifier():
                if self.take("+"):
                    self.fail(start, "a possessive repeat depends on backtracking", UnsupportedError)
                item = Repeat(item, *counts, lazy=self.take("?"))
                self.skip_ignored()
            items += item.items if isinstance(item, Sequence) else (item,)
        return items[0] if len(items) == 1 else Sequence(tuple(items))

    def quantifier(self) -> tuple[int, int | None] | None:
        start, symbol = self.at, self.source[self.at : self.at + 1]
        if symbol in _QUANTIFIERS:
            self.at += 1
            return _QUANTIFIERS[symbol]
        found = _COUNT.match(self.source, start) if symbol == "{" else None
        if not found or not (found[1] or found[2]):
            return None
        self.at = found.end()
        if not found[1] and not self.python:
            self.fail(start, "validators disagree on this; write a lower count", UnsupportedError)
        if max(len(found[1]), len(found[3])) > 15:
            self.fail(start, "this count passes the limit of 15 digits", LimitError)
        low = int(found[1] or 0)
        high = low if not found[2] else int(found[3]) if found[3] else None
        if high is not None and high < low:
            self.fail(start, "the counts are out of order")
        return low, high

    def atom(self, depth: int) -> Tree:
        start = self.at
        if self.quantifier():
            self.fail(start, "there is nothing to repeat")
        match symbol := self.next(start, ""):
            case "(":
                return self.group(start, depth + 1)
            case "[":
                return Chars(self.character_class(start))
            case ".":
                return tree.ANY if "s" in self.flags else Chars(self.within_line(self.wide))
            case "^" | "$":
                return self.anchor(symbol == "$")
            case "\\":
                return self.escape(start)
        return Chars(self.cased(((ord(symbol), ord(symbol)),)))

    def within_line(self, wide: bool) -> CharSet:
        return charsets.complement(classes.NEWLINE if self.python or wide else classes.ECMA_LINE_BREAKS)

    def anchor(self, at_end: bool) -> Tree:
        if "m" in self.flags:
            return Look(Chars(self.within_line(not self.wide)), ahead=at_end, negated=True)
        if not at_end:
            return tree.START
        return tree.END_OR_LAST_LINE if self.python or self.wide else tree.END

    def cased(self, chars: CharSet) -> CharSet:
        return classes.ignore_case(chars, "a" in self.flags) if "i" in self.flags else chars

    def group(self, start: int, depth: int) -> Tree:
        if depth > MAX_NESTING:
            self.fail(start, f"groups pass the limit of {MAX_NESTING} levels", LimitError)
        outer = self.flags, self.wide
        look = None
        if self.take("?") and not self.match(_NAME):
            look = next((kind for opener, kind in _LOOKS.items() if self.take(opener)), None)
            if look:
                self.wide ^= look[1]
            elif self.set_flags(start):
                return Sequence(())
        body = self.alternatives(depth)
        if not self.take(")"):
            self.at = start + 1
            self.fail(start, "this group is not closed")
        self.flags, self.wide = outer
        return Look(body, *look) if look else body

    def set_flags(self, start: int) -> bool:
        """Reads what follows "(?". Returns whether the flags stand alone, with no group."""
        if self.take("P="):
            self.skip_to(")")
            self.fail(start, "a back-reference is not a regular language", UnsupportedError)
        if self.take("("):
            self.fail(start, "a conditional is not a regular language", UnsupportedError)
        if self.take(">"):
            self.fail(start, "an atomic group depends on backtracking", UnsupportedError)
        found = self.match(_FLAGS)
        if not found or found[0] == ")":
            self.fail(start, "this kind of group is unknown")
        replaced = "au" if "a" in found[1] or "u" in found[1] else ""
        self.flags = self.flags - set((found[2] or "") + replaced) | set(found[1])
        return found[3] == ")"

    def shorthand(self, letter: str, wide: bool) -> CharSet:
        if letter.isupper():
            return charsets.complement(self.shorthand(letter.lower(), not wide))
        if "a" in self.flags:
            return classes.ascii_class(letter)
        if self.python:
            return classes.python_class(letter)
        return classes.schema_class(letter, wide, "u" in self.flags)

    def boundary(self, negated: bool) -> Tree:
        def side(ahead: bool, is_word: bool) -> Look:
            word = self.shorthand("w", self.wide if is_word else not self.wide)
            return Look(Chars(word), ahead, negated=not is_word)

        pairs = ((True, True), (False, False)) if negated else ((True, False), (False, True))
        either = Either(tuple(Sequence((side(False, a), side(True, b))) for a, b in pairs))
        # Before Python 3.14, "\B" fails on an empty text.
        if negated and not re.match(r"\B", "") and (self.python or not self.wide):
            return Sequence((Look(Sequence((tree.START, tree.END)), True, True), either))
        return either

    def escape(self, start: int) -> Tree:
        if self.like_rust and (self.take("<") or self.take(">")):
            self.fail(start, "only Rust reads this as a boundary; drop the backslash", UnsupportedError)
        if self.take("A"):
            return tree.START
        if self.take("Z") or self.take("z"):
            return tree.END
        if self.take("b") or self.take("B"):
            return self.boundary(self.source[self.at - 1] == "B")
        if not _OCTAL.match(self.source, self.at) and self.match(_BACK_REFERENCE):
            self.fail(start, "a back-reference is not a regular language", UnsupportedError)
        found = self.escaped_characters(start, _OCTAL, self.wide)
        return Chars(self.cased(((found, found),)) if isinstance(found, int) else found)

    def escaped_characters(self, start: int, octal: re.Pattern[str], wide: bool) -> int | CharSet:
        """What follows a backslash, inside a class or out: one code point, or a set."""
        if found := self.match(octal):
            return int(found[0], 8)
        if found := self.match(_HEX):
            code = int(found[found.lastindex or 0], 16)
            if not self.python and 0xD800 <= code < 0xDC00 and (low := self.match(_LOW_SURROGATE)):
                return 0x10000 + (code - 0xD800 << 10) + int(low[1], 16) - 0xDC00
            if code > charsets.LAST:
                self.fail(start, "there is no such code point")
            return code
        letter = self.next(start, "the pattern ends in a backslash")
        if letter in "dDwWsS":
            return self.shorthand(letter, wide)
        if letter in _CONTROLS:
            return _CONTROLS[letter]
        if letter in "pPN":
            return self.named(start, letter)
        if letter == "c" and self.source[self.at : self.at + 1].isalpha():
            return ord(self.next(start, "")) % 32
        if letter.isascii() and letter.isalnum():
            self.fail(start, "this escape is unknown")
        return ord(letter)

    def named(self, start: int, letter: str) -> int | CharSet:
        found = self.match(_BRACED)
        name = found[found.lastindex or 0] if found else "?"
        if letter == "N":
            try:
                return ord(unicodedata.lookup(name))
            except (KeyError, TypeError):
                self.fail(start, "no character has this name")
        chars = classes.unicode_class(rf"\p{{{name}}}") if found else None
        if chars is None:
            self.fail(start, "this Unicode property is unknown")
        return self.cased(chars) if letter == "p" else charsets.complement(self.cased(chars))

    def class_member(self, opening: int, wide: bool) -> int | CharSet:
        start = self.at
        symbol = self.next(opening, "this class is not closed")
        if symbol != "\\":
            return ord(symbol)
        return 8 if self.take("b") else self.escaped_characters(start, _OCTAL_IN_CLASS, wide)

    def character_class(self, opening: int) -> CharSet:
        negated = self.take("^")
        wide = self.wide != negated
        ranges: list[tuple[int, int]] = []
        sets: dict[str, CharSet] = {}
        first = self.at
        # In Python a "]" that comes first is a member. In ECMA-262 it closes an empty class.
        while ((self.python or "u" in self.flags) and self.at == first) or not self.take("]"):
            start = self.at
            if self.like_rust and self.source.startswith(_RUST_OPERATORS, start):
                self.fail(start, "only Rust reads this as an operator; list the characters", UnsupportedError)
            low = self.class_member(opening, wide)
            if not isinstance(low, int):
                sets[self.source[start : self.at]] = low
                continue
            high = low
            if not self.source.startswith(("-]", "--") if self.like_rust else "-]", self.at) and self.take(
                "-"
            ):
                end = self.class_member(opening, wide)
                if not isinstance(end, int):
                    sets[self.source[start : self.at]] = end + charsets.of("-")
                elif (high := end) < low:
                    self.fail(start, "this range is out of order")
            ranges.append((low, high))
        chars = self.cased(charsets.merge(ranges))
        if any(len(name) == 2 and name.swapcase() in sets for name in sets):
            chars = charsets.ANY  # "[\s\S]", which the two readings would leave gaps in
        chars = charsets.merge([*chars, *[pair for found in sets.values() for pair in found]])
        return charsets.complement(chars) if negated else chars
