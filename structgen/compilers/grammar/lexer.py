"""Joins terminals that depend on the text around them, by way of the kernel's lexer.

With `lexer="longest"` they also compete, as they do in Lark's contextual lexer. That tries the terminals
which may come next in a fixed order, and takes what `re` matches for the first one that matches at all.
"""

from __future__ import annotations

from collections.abc import Sequence

from structgen.compilers import charsets, expr
from structgen.compilers.charsets import CharSet
from structgen.compilers.composition import ANY_TEXT
from structgen.compilers.expr import Expr, Match
from structgen.compilers.grammar import patterns
from structgen.compilers.grammar.nodes import Literal, Name, Source, Terminal
from structgen.compilers.grammar.terminals import Terminals, recognizer
from structgen.compilers.regex import first_match, lowering, tree
from structgen.compilers.regex.lookaround import END_OF_TEXT
from structgen.errors import LimitError, UnsupportedError

MAX_CLASSES = 16


def _classes_seen_behind(terminals: Sequence[Terminal]) -> list[CharSet]:
    """The classes of characters that lookbehinds tell apart. None of them matches in the first class."""
    classes = [charsets.SCALARS]
    for pattern in filter(None, (terminal.pattern for terminal in terminals)):
        for look in patterns.looks_at_edge(pattern, ahead=False):
            for chars in _sets_in(look.body):
                outside = [charsets.subtract(part, chars) for part in classes]
                inside = [charsets.intersect(part, chars) for part in classes]
                classes = [outside[0], *filter(None, outside[1:] + inside)]
                if len(classes) > MAX_CLASSES:
                    raise LimitError(
                        f"its lookbehinds exceed the limit of {MAX_CLASSES} classes of characters"
                    )
    return classes


def _sets_in(pattern: tree.Tree) -> list[CharSet]:
    match pattern:
        case tree.Sequence(parts) | tree.Either(parts):
            return [chars for part in parts for chars in _sets_in(part)]
        case tree.Repeat(inner) | tree.Look(inner):
            return _sets_in(inner)
    return [pattern.chars]


class Lexer:
    """Gives the expressions for the terminals of one grammar, and for the whole."""

    def __init__(
        self, source: Source, terminals: Terminals, used: Sequence[Terminal], competes: bool
    ) -> None:
        self._source, self._patterns, self._competes = source, terminals.patterns, competes
        # A lexer drops an ignored terminal wherever it is. Without one, a rule may use it too.
        entries = [(one, True) for one in dict.fromkeys(terminals.ignored)]
        entries += [(one, False) for one in used if not (competes and one in terminals.ignored)]
        self._entries = sorted(entries, key=lambda entry: self._rank(entry[0])) if competes else entries
        self._numbers = {terminal: number for number, (terminal, _) in enumerate(self._entries)}
        self._classes = _classes_seen_behind([terminal for terminal, _ in entries])
        self._matches = [self._matches_of(*entry) for entry in self._entries]
        self._keywords = [
            self._keywords_of(terminal, matches) if competes and terminal.written else []
            for (terminal, _), matches in zip(self._entries, self._matches, strict=True)
        ]

    def rivals(self) -> dict[Terminal, Terminal]:
        """For each terminal that has keywords, a leaf that only makes the lexer try it."""
        return {
            terminal: Terminal(expr.rival(number), nullable=False)
            for number, (terminal, is_ignored) in enumerate(self._entries)
            if self._keywords[number] and not is_ignored
        }

    def terminal(self, terminal: Terminal) -> Expr:
        number = self._numbers[terminal]
        return expr.terminal(number, expr.union(*[match.body for match in self._matches[number]]))

    def whole(self, start: Expr) -> Expr:
        lexed = []
        for (terminal, is_ignored), matches, keywords in zip(
            self._entries, self._matches, self._keywords, strict=True
        ):
            competes = self._competes and terminal.written is not None
            lexed.append(expr.Lexed(is_ignored, competes, terminal.is_lexeme, matches, keywords))
        return expr.lexer(start, lexed)

    def _priority(self, terminal: Terminal) -> int:
        written = terminal.written
        return self._source.definitions[written.name].priority if isinstance(written, Name) else 0

    def _rank(self, terminal: Terminal) -> tuple[float, float, int, str]:
        """Lark's order: by priority, by the longest possible match, by the source's length, and by name."""
        if terminal.written is None:
            return 0, 0, 0, ""
        written = self._patterns.written(terminal.written)
        name = terminal.written.name if isinstance(terminal.written, Name) else "__"
        return -self._priority(terminal), written.order()[0], -written.length, name

    def _plain_body(self, terminal: Terminal) -> object:
        """What the terminal is written as, behind any names."""
        node = terminal.written
        while isinstance(node, Name):
            node = self._patterns.body_of(node, ())
        return node

    def _keywords_of(self, terminal: Terminal, matches: Sequence[Match]) -> list[tuple[int, bool]]:
        """The strings of the same priority that a regex matches whole."""
        if isinstance(own := self._plain_body(terminal), Literal):
            return []
        at_the_end = [m.body for m in matches if not m.after and recognizer(m.follows).matches(b"")]
        judge, found = recognizer(expr.union(*at_the_end)), []
        for number, (other, _) in enumerate(self._entries):
            string = self._plain_body(other)
            if (
                isinstance(string, Literal)
                and self._priority(other) == self._priority(terminal)
                and judge.matches(string.text.encode(errors="surrogatepass"))
            ):
                found.append((number, not string.ignores_case or "i" in getattr(own, "flags", "")))
        return found

    def _matches_of(self, terminal: Terminal, is_ignored: bool) -> list[Match]:
        matches = []
        for after, chars in enumerate(self._classes):
            for match in self._matches_after(terminal, is_ignored, chr(chars[0][0]) if after else ""):
                if len(self._classes) == 1:
                    matches.append(match)
                else:
                    matches += self._by_last_class(terminal, match._replace(after=after))
        return matches

    def _matches_after(self, terminal: Terminal, is_ignored: bool, before: str) -> list[Match]:
        if terminal.options:
            return [
                one for option in terminal.options for one in self._matches_after(option, is_ignored, before)
            ]
        pattern, body, follows = terminal.pattern, terminal.nonempty(), expr.ANY_BYTES
        if pattern and terminal.needs_context:
            is_lazy = patterns.ends_at_its_earliest_match(pattern)
            if not is_lazy and (tree.has_look(pattern) or not patterns.has_one_length(pattern)):
                is_plain = not self._competes and not any(run.lazy for run in patterns.repeats(pattern))
                return first_match.matches(pattern, before, takes_any=is_plain)
            body = expr.earliest(lowering.whole_match(pattern, charsets.utf8))
        elif is_ignored and pattern and (stops := patterns.rest_of_line(pattern)):
            follows = expr.union(END_OF_TEXT, expr.concat(charsets.utf8(stops), expr.ANY_BYTES))
        body = expr.shared(body)
        return [Match(body, follows, expr.concat(body, expr.ANY_BYTES))]

    def _by_last_class(self, terminal: Terminal, match: Match) -> list[Match]:
        if terminal.written is None and not isinstance(terminal.expression, bytes):
            raise UnsupportedError(
                "a terminal that starts with a lookbehind or \\b can't be beside %json, definitions=, "
                "sets of tokens or llguidance's operators"
            )
        endings = [expr.concat(ANY_TEXT, charsets.utf8(chars)) for chars in self._classes]
        endings[0] = expr.union(endings[0], expr.repeat(expr.SPECIAL_BYTE))
        parts = [match._replace(body=expr.both(match.body, end), last=at) for at, end in enumerate(endings)]
        parts = [part for part in parts if not recognizer(part.body).is_empty()]
        return [parts[0]._replace(body=match.body)] if len(parts) == 1 else parts
