"""Joins terminals without a lexer, together with the text that `%ignore` allows.

A gap of ignored text may follow every terminal, and may stand at the start of the output.

An ignored comment that runs to the end of its line needs more care. If it could end anywhere, the rest of its
line would count as code. So such a comment is allowed only where a line break follows it, as ignored text or
as the start of a terminal, and at the very end of the output.
"""

from __future__ import annotations

from structgen.compilers import charsets, expr
from structgen.compilers.expr import Expr
from structgen.compilers.grammar import patterns
from structgen.compilers.grammar.nodes import Literal, Terminal
from structgen.compilers.grammar.terminals import Terminals, recognizer


class Spacing:
    """Gives the expressions for the terminals of one grammar, and for the whole."""

    def __init__(self, terminals: Terminals) -> None:
        self._spend = terminals.spend
        blanks: list[Expr] = []
        # Each pair is a line comment, and the expression for any text that starts with a line break that ends
        # it.
        self._comments: list[tuple[Expr, Expr]] = []
        for terminal in terminals.ignored:
            if terminal.pattern and (stops := patterns.rest_of_line(terminal.pattern)):
                self._comments.append(
                    (terminal.expression, expr.concat(charsets.utf8(stops), expr.ANY_BYTES))
                )
            else:
                blanks.append(terminal.expression)
        blank = expr.union(*blanks)
        # Inside a gap, a comment must be followed by ignored text that starts with its line break.
        closed = [expr.concat(comment, expr.both(blank, stop)) for comment, stop in self._comments]
        self._gap = expr.lexeme(expr.repeat(expr.union(blank, *closed))) if terminals.ignored else None

    def whole(self, start: Expr) -> Expr:
        """The start rule, with a gap before it and an optional last comment that no line break ends."""
        last = [expr.lexeme(comment) for comment, _ in self._comments]
        return expr.concat(self._gap or expr.EMPTY, start, expr.union(expr.EMPTY, *last))

    def terminal(self, terminal: Terminal) -> Expr:
        """The terminal and the gap after it. If it can start with a line break, a comment may precede it."""
        texts = terminal.nonempty()
        options = [expr.lexeme(texts) if terminal.is_lexeme else texts]
        if not isinstance(terminal.written, Literal) or terminal.written.text[:1] in "\r\n":
            for comment, stop in self._comments:
                self._spend(20)
                if not recognizer(after := expr.both(texts, stop)).is_empty():
                    options.append(expr.lexeme(expr.concat(comment, after)))
        return expr.concat(expr.union(*options), self._gap) if self._gap else expr.union(*options)
