r"""Parses a pattern into a syntax tree, in Python's dialect or in that of a JSON Schema.

A schema's dialect is ECMA-262. It also takes the spellings that people carry over from Python and Rust, where
ECMA-262 gives them no other meaning: inline flags, named groups, and the anchors `\A`, `\Z` and `\z`.

What no regular language can express, such as a back-reference, is refused with carets under it.
"""

from __future__ import annotations

import itertools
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
_SHORTHANDS = tuple(f"\\{letter}" for letter in "dDwWsS")
_CONTROLS = {"a": 7, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11}
_QUANTIFIERS: dict[str, tuple[int, int | None]] = {"*": (0, None), "+": (1, None), "?": (0, 1)}
# Each opener of a lookaround says whether it looks ahead, and whether it is negated.
_LOOKS = {"=": (True, False), "!": (True, True), "<=": (False, False), "<!": (False, True)}


def excerpt(text: str, start: int, end: int, note: str) -> str:
    """Two indented lines for an error: the text around a span, and carets under the span with a note."""
    begin = max(0, start - 40)
    before = ("..." if begin else "") + text[begin:start]
    line = before + text[start : start + 60]
    shown = "".join(c if c.isprintable() else " " for c in line)
    # A wide character takes two columns in a terminal.
    indent = sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in before)
    return f"  {shown}\n  {' ' * indent}{'^' * min(max(end - start, 1), 60)} {note}"


def parse(source: str, *, python: bool, wide: bool = False, flags: str = "") -> Tree:
    """The syntax tree of a pattern, in Python's dialect if `python` is set, and otherwise in a schema's.

    `wide` picks the wide reading of a schema's pattern (see `classes`). `flags` has the letters of the flags
    that are on at the start.
    """
    if len(source) > MAX_LENGTH:
        raise LimitError(
            f"a pattern of {len(source):,} characters exceeds the limit of {MAX_LENGTH:,}.\n"
            "For a long list of fixed texts, use Choice or enum."
        )
    parser = _Parser(source, python, wide, frozenset(flags))
    parsed = parser.alternatives(0)
    if parser.at < len(source):
        parser.fail(parser.at, "this closes no group")
    return parsed


def with_class_operators_escaped(source: str, verbose: bool) -> str:
    """A pattern of Python's, with a backslash before each member of a class that looks like an operator."""
    parser = _Parser(source, True, False, frozenset("x" if verbose else ""))
    parser.alternatives(0)
    cuts = [0, *parser.class_operators, len(source)]
    return "\\".join(source[start:end] for start, end in itertools.pairwise(cuts))


class _Parser:
    """A recursive-descent parser for one pattern.

    `at` is the index of the next character. `flags` and `wide` are those in effect there. A negation swaps
    the narrow and wide readings, since the narrow reading of "not x" is whatever lies outside the wide
    reading of x.

    Where a method takes `start` or `opening`, that is the index at which an error's carets begin.
    """

    def __init__(self, source: str, python: bool, wide: bool, flags: frozenset[str]) -> None:
        self.source, self.python, self.wide, self.flags = source, python, wide, flags
        self.at = 0
        # The index of each member of a class that looks like an operator on sets.
        self.class_operators: list[int] = []

    @property
    def like_rust(self) -> bool:
        """Whether Rust reads the pattern too. In a schema, the flag "u" marks a Pydantic field's pattern."""
        return "u" in self.flags and not self.python

    def fail(self, start: int, note: str, error: type[StructgenError] = ConstraintError) -> NoReturn:
        """Raises an error with carets from `start` to the current index."""
        raise error(excerpt(self.source, start, self.at, note))

    def take(self, text: str) -> bool:
        """Consumes `text` if it comes next, and returns whether it did."""
        found = self.source.startswith(text, self.at)
        if found:
            self.at += len(text)
        return found

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Consumes a match of `pattern` if one comes next, and returns it."""
        found = pattern.match(self.source, self.at)
        if found:
            self.at = found.end()
        return found

    def next(self, start: int, note: str) -> str:
        """Consumes and returns one character. At the end of the pattern, it fails with `note`."""
        if self.at == len(self.source):
            self.fail(start, note)
        self.at += 1
        return self.source[self.at - 1]

    def skip_ignored(self) -> None:
        """Skips comments and, under the flag "x", whitespace."""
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
        """Skips to just after the next `end` that is not escaped, and returns whether there was one."""
        while self.at < len(self.source):
            if self.take(end):
                return True
            width = 2 if self.source[self.at] == "\\" else 1
            self.at = min(self.at + width, len(self.source))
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
        """Consumes a quantifier such as "*" or "{2,5}" if one comes next, and returns its two counts."""
        start, symbol = self.at, self.source[self.at : self.at + 1]
        if symbol in _QUANTIFIERS:
            self.at += 1
            return _QUANTIFIERS[symbol]
        found = _COUNT.match(self.source, start) if symbol == "{" else None
        if not found:
            return None
        low_digits, comma, high_digits = found.groups()
        if not low_digits and not comma:
            return None
        self.at = found.end()
        if not low_digits and not self.python:
            self.fail(start, "validators disagree on this; write a lower count", UnsupportedError)
        if max(len(low_digits), len(high_digits)) > 15:
            self.fail(start, "this count exceeds the limit of 15 digits", LimitError)
        low = int(low_digits or 0)
        if not comma:
            return low, low
        high = int(high_digits) if high_digits else None
        if high is not None and high < low:
            self.fail(start, "the counts are out of order")
        return low, high

    def atom(self, depth: int) -> Tree:
        """Reads one thing that a quantifier could follow: a character, class, group, anchor or escape."""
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
        """The characters that are no line break, which is what "." matches."""
        return charsets.complement(classes.NEWLINE if self.python or wide else classes.ECMA_LINE_BREAKS)

    def anchor(self, at_end: bool) -> Tree:
        """The tree for "$" if `at_end` is set, and otherwise for "^", under the current flags."""
        if "m" in self.flags:
            return Look(Chars(self.within_line(not self.wide)), ahead=at_end, negated=True)
        if not at_end:
            return tree.START
        return tree.END_OR_LAST_LINE if self.python or self.wide else tree.END

    def cased(self, chars: CharSet) -> CharSet:
        """The characters, along with their other cases if the flag "i" is on."""
        return classes.ignore_case(chars, "a" in self.flags) if "i" in self.flags else chars

    def group(self, start: int, depth: int) -> Tree:
        """Reads what follows a "(": a group, a lookaround, or flags that stand alone."""
        if depth > MAX_NESTING:
            self.fail(start, f"groups exceed the limit of {MAX_NESTING} levels", LimitError)
        outer = self.flags, self.wide
        look = None
        if self.take("?") and not self.match(_NAME):
            look = next((kind for opener, kind in _LOOKS.items() if self.take(opener)), None)
            if look:
                _, negated = look
                if negated:
                    self.wide = not self.wide
            elif self.set_flags(start):
                return Sequence(())
        body = self.alternatives(depth)
        if not self.take(")"):
            self.at = start + 1
            self.fail(start, "this group is not closed")
        self.flags, self.wide = outer
        return Look(body, *look) if look else body

    def set_flags(self, start: int) -> bool:
        """Reads and applies the flags after "(?", and refuses the kinds of group that are not supported.

        Returns whether the flags stand alone, as in "(?i)", and so open no group.
        """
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
        added, removed, closer = found.groups(default="")
        # The flags "a" and "u" exclude each other, so either one replaces both.
        if "a" in added or "u" in added:
            removed += "au"
        self.flags = (self.flags - set(removed)) | set(added)
        return closer == ")"

    def shorthand(self, letter: str, wide: bool) -> CharSet:
        r"""The characters of `\d`, `\w` or `\s`, or of the opposite class if the letter is a capital."""
        if letter.isupper():
            return charsets.complement(self.shorthand(letter.lower(), not wide))
        if "a" in self.flags:
            return classes.ascii_class(letter)
        if self.python:
            return classes.python_class(letter)
        return classes.schema_class(letter, wide, "u" in self.flags)

    def boundary(self, negated: bool) -> Tree:
        r"""The tree for `\b`, or `\B` if negated, as lookarounds at the characters on either side."""

        def side(ahead: bool, is_word: bool) -> Look:
            word = self.shorthand("w", self.wide if is_word else not self.wide)
            return Look(Chars(word), ahead, negated=not is_word)

        # Each pair says whether the character behind, and the one ahead, belongs to a word.
        pairs = ((True, True), (False, False)) if negated else ((True, False), (False, True))
        either = Either(tuple(Sequence((side(False, a), side(True, b))) for a, b in pairs))
        # Before Python 3.14, "\B" fails on an empty text.
        if negated and not re.match(r"\B", "") and (self.python or not self.wide):
            return Sequence((Look(Sequence((tree.START, tree.END)), True, True), either))
        return either

    def escape(self, start: int) -> Tree:
        """Reads what follows a backslash outside a class."""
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
        """Reads an escape that means the same inside a class and outside. Returns a code point or a set."""
        if found := self.match(octal):
            return int(found[0], 8)
        if found := self.match(_HEX):
            code = int(found[found.lastindex or 0], 16)
            if not self.python and 0xD800 <= code < 0xDC00 and (low := self.match(_LOW_SURROGATE)):
                # In ECMA-262, the escapes of a surrogate pair stand for one character.
                return 0x10000 + ((code - 0xD800) << 10) + (int(low[1], 16) - 0xDC00)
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
        r"""Reads the name of a character after `\N`, or of a Unicode property after `\p` or `\P`."""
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
        r"""Reads one character or escape inside a class, where `\b` is a backspace."""
        start = self.at
        symbol = self.next(opening, "this class is not closed")
        # Python rejects a hyphen after a shorthand such as `\d`, and a backslash would hide that.
        if symbol in "[&~|" or (symbol == "-" and not self.source.endswith(_SHORTHANDS, 0, start)):
            self.class_operators.append(start)
        if symbol != "\\":
            return ord(symbol)
        return ord("\b") if self.take("b") else self.escaped_characters(start, _OCTAL_IN_CLASS, wide)

    def character_class(self, opening: int) -> CharSet:
        """Reads what follows a "[", through the closing bracket, and returns the set that it matches."""
        negated = self.take("^")
        wide = self.wide != negated
        ranges: list[tuple[int, int]] = []
        # Members such as `\d` are kept by their source text, so that a pair of opposites can be found.
        sets: dict[str, CharSet] = {}
        first = self.at
        # In Python a "]" that comes first is a member. In ECMA-262 it closes an empty class.
        may_be_empty = not self.python and "u" not in self.flags
        # A hyphen that starts one of these makes no range.
        not_ranges = ("-]", "--") if self.like_rust else ("-]",)
        while (self.at == first and not may_be_empty) or not self.take("]"):
            start = self.at
            if self.like_rust and self.source.startswith(_RUST_OPERATORS, start):
                self.fail(start, "only Rust reads this as an operator; list the characters", UnsupportedError)
            low = self.class_member(opening, wide)
            if not isinstance(low, int):
                sets[self.source[start : self.at]] = low
                continue
            high = low
            if not self.source.startswith(not_ranges, self.at) and self.take("-"):
                end = self.class_member(opening, wide)
                if not isinstance(end, int):
                    sets[self.source[start : self.at]] = end + charsets.of("-")
                elif (high := end) < low:
                    self.fail(start, "this range is out of order")
            ranges.append((low, high))
        chars = self.cased(charsets.merge(ranges))
        if any(len(name) == 2 and name.swapcase() in sets for name in sets):
            # A class such as "[\s\S]" matches everything, but the narrow readings of its halves leave gaps.
            chars = charsets.ANY
        chars = charsets.merge([*chars, *[pair for found in sets.values() for pair in found]])
        return charsets.complement(chars) if negated else chars
