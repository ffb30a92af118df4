"""Judges a text against a constraint with no tokenizer, and says why it fails."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, overload

from structgen import _kernel
from structgen.compilers import charsets, interface, sourcing
from structgen.compilers.base import Constraint
from structgen.compilers.constraints import JsonSchema, as_constraint
from structgen.compilers.quotes.source_text import ANY_SOURCE
from structgen.compilers.regex.parser import excerpt
from structgen.compilers.schema.context import Keyword
from structgen.compilers.schema.diagnosis import diagnose
from structgen.compilers.token_bytes import AS_WRITTEN
from structgen.errors import OutputError, UnsatisfiableError, UsageError


@dataclass(frozen=True)
class Verdict:
    """Whether a guide could write a text. As a bool, it is true for a text that is valid.

    `position` is that of the first character that fits no valid output. For JSON, `path` names the value
    there, as in "$.items[2].name".
    """

    valid: bool
    position: int | None = None
    expected: str | None = None
    path: str | None = None
    keyword: str | None = None
    message: str = "valid"

    def __bool__(self) -> bool:
        return self.valid

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Report:
    """What a guide does with each of a schema's keywords."""

    enforced: tuple[Keyword, ...]
    relaxed: tuple[Keyword, ...]
    annotations: tuple[Keyword, ...]

    def __str__(self) -> str:
        groups = {"enforced": self.enforced, "relaxed": self.relaxed, "annotations": self.annotations}
        lines = [[f"{title}: {len(group)}", *(f"  {k}" for k in group)] for title, group in groups.items()]
        return "\n".join(line for group in lines for line in group)


@overload
def check(output: Any) -> Report: ...
@overload
def check(output: Any, text: str) -> Verdict: ...
def check(output: Any, text: str | None = None) -> Verdict | Report:
    """Says whether the guide for `output` accepts `text`. With no text, says what it enforces."""
    if not isinstance(text, str | None):
        raise UsageError(
            f"check takes the text as a str, not a {type(text).__name__}. For a value, use json.dumps."
        )
    constraint = as_constraint(output)
    if text is None and sourcing.needs_source(constraint):
        constraint = sourcing.with_source(constraint, ANY_SOURCE)
    program, relaxed = interface.compile_program(constraint, AS_WRITTEN)
    recognizer = _kernel.Recognizer(program)
    if recognizer.is_empty():
        raise UnsatisfiableError(interface.why_empty(constraint))
    if text is not None:
        return _judge(constraint, recognizer, text)
    constraining, annotations = interface.keywords_of(constraint)
    dropped = {keyword[:2] for keyword in relaxed}
    return Report(tuple(k for k in constraining if k[:2] not in dropped), relaxed, tuple(annotations))


def parse(output: Any, text: str) -> Any:
    """The value of a text that a guide for `output` wrote. One that it could not write is an error."""
    constraint = as_constraint(output)
    if not (verdict := check(constraint, text)):
        raise OutputError(f"the output is {verdict}", text)
    return interface.parse_value(constraint, text)


def _judge(constraint: Constraint, recognizer: _kernel.Recognizer, text: str) -> Verdict:
    data = text.encode(errors="surrogatepass")
    stop, may_end, next_bytes, ending = recognizer.read(data)
    if stop == len(data) and may_end:
        return Verdict(True)
    accepted = data[:stop].decode(errors="ignore")
    position = len(accepted)
    if len(accepted.encode()) < stop:
        # The recognizer stopped inside a character, so it is asked again about the place before it.
        _, may_end, next_bytes, ending = recognizer.read(accepted.encode())
    expected = _describe(next_bytes, may_end, ending)

    line, line_start = accepted.count("\n") + 1, accepted.rfind("\n") + 1
    column = position - line_start
    shown = text[line_start : position + 60].partition("\n")[0]
    lines = [
        f"rejected at line {line}, column {column + 1}",
        excerpt(shown, column, column, f"expected {expected}"),
    ]
    if not isinstance(constraint, JsonSchema):
        return Verdict(False, position, expected, message="\n".join(lines))
    path, keyword, reason = diagnose(text, position, partial(interface.violations, constraint))
    lines.append(f'"{keyword}" fails at {path}: {reason}' if keyword else f"at {path}: {reason}")
    return Verdict(False, position, expected, path, keyword, "\n".join(lines))


def _describe(next_bytes: bytes, may_end: bool, ending: bytes) -> str:
    """Says in words what could have come next. `ending` is a shortest valid way to go on."""
    blanks = b" \t\r\n" if all(blank in next_bytes for blank in b" \t\r\n") else b""
    options = []
    for low, high in charsets.merge(
        (byte, byte) for byte in next_bytes if byte < 0x80 and byte not in blanks
    ):
        singles = [repr(chr(byte)) for byte in range(low, high + 1)]
        options += singles if len(singles) < 3 else [f"{singles[0]} to {singles[-1]}"]
    if not next_bytes.isascii():
        options.append("certain characters beyond ASCII")
    if blanks:
        options.append("whitespace")
    if may_end:
        options.append("the end of the text")
    listed = " or ".join(filter(None, [", ".join(options[:-1]), *options[-1:]]))
    example = ending.decode(errors="ignore")
    return f"{listed}, as in {example!r}" if len(example) > 1 or not example.isascii() else listed
