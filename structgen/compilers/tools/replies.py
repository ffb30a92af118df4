"""The expression for a whole reply: its calls, in some format, and the free text around them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from structgen.compilers import expr
from structgen.compilers.composition import up_to_a_stop, without
from structgen.compilers.expr import Expr, Punctuation
from structgen.compilers.token_bytes import AS_WRITTEN, TokenBytes
from structgen.compilers.tools import parts
from structgen.compilers.tools.formats import Format


class Replies:
    """`arguments` has the expression for each tool's arguments, by its name."""

    def __init__(
        self, form: Format, arguments: Mapping[str, Expr], parallel: bool, token_bytes: TokenBytes
    ) -> None:
        self._form, self._parallel = form, parallel and form.allows_several
        self._of = of = partial(parts.expression, token_bytes=token_bytes)
        names, values = expr.words(name.encode() for name in arguments), list(arguments.values())
        # A list of one member picks its value by its key, at a cost that hardly grows with the tools.
        call = expr.union(
            *[
                expr.keyed_list(
                    Punctuation(of(before), of(after), expr.EMPTY, b",", of(form.tail)),
                    names, values, [False] * len(values), low=1, high=1,
                )
                for before, after in form.heads
            ]
        )  # fmt: skip
        more = expr.repeat(expr.concat(of(form.separator), call)) if self._parallel else expr.EMPTY
        self._one_run = expr.concat(of(form.opening), call, more, of(form.closing))
        # Beside free text, a separator is just more text, unless the calls stand in a section.
        self._run_in_text = self._one_run if form.closing else expr.concat(of(form.opening), call)

    def calls_alone(self) -> Expr:
        return expr.concat(self._of(self._form.before), self._one_run, self._of(self._form.after))

    def calls_or(self, answer: Expr) -> Expr:
        return expr.union(self.calls_alone(), expr.concat(self._of(self._form.text_opening), answer))

    def calls_in_text(self, stops: Sequence[str]) -> Expr:
        """Free text that may hold calls. The reply ends where that text reaches one of the `stops`."""
        form, of = self._form, self._of
        # Free text holds no special token, and it can't spell the trigger either.
        trigger = parts.expression(form.trigger, AS_WRITTEN)
        text = without(expr.union(trigger, *(stop.encode() for stop in stops)))
        last_text = up_to_a_stop(stops, trigger) if stops else text
        run = expr.concat(of(form.text_closing), self._run_in_text)
        runs = expr.repeat(expr.concat(text, run), 1, None if self._parallel else 1)
        ending = expr.union(of(form.after), last_text) if self._parallel else of(form.after)
        reply = expr.union(last_text, expr.concat(runs, ending))
        return self.calls_or(reply) if form.text_opening else reply
