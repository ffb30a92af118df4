"""Notices where the mask has changed a value, and tells that from a mere difference in layout.

A collapse is a place where the mask bans nearly all of the model's probability. The best token that is left
there is noise, although it looks sure once the probabilities are renormalized.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from structgen.decoding.output import REPAIR_TOP_TOKENS, Choices, Miss, Output
from structgen.decoding.values import Span

# The mask has collapsed a choice if it leaves less than this share of the model's probability.
_COLLAPSED = math.log(0.2)
_AFTER_A_VALUE = (",", "}", "]")


def _last_token(output: Output, span: Span) -> int:
    return len(output.token_ids) - 1 if span.last_token is None else span.last_token


def _is_layout(miss: Miss) -> bool:
    """One space is not, since tokenizers that split digits write a number as a space and its digits."""
    return miss.wish != " " and not miss.wish.strip()


def _wanted_to_go_on(miss: Miss, span: Span) -> bool:
    """For a miss at the token that closed a value, whether the model's own token would have kept it open."""
    if span.kind == "string":
        return '"' not in miss.wish
    if span.kind == "array":
        return "," in miss.wish.partition("]")[0]
    # After a number, a comma may be the model's separator of thousands.
    is_separator = span.kind == "number" and miss.wish == ","
    return is_separator or not (_is_layout(miss) or miss.wish.lstrip().startswith(_AFTER_A_VALUE))


def has_collapsed(output: Output, span: Span) -> bool:
    """Whether the mask banned nearly all that the model wanted to write as this string, number or word."""
    last = _last_token(output, span)
    for token in range(span.first_token, last + 2):
        miss = output.misses.get(token)
        if miss is None or miss.allowed > _COLLAPSED:
            continue
        if token > last:
            # A comma has closed the number, but the model took it for a part of the number.
            if span.kind == "number" and miss.wish[:1].isdigit():
                return True
        elif token == span.last_token and token > span.first_token:
            if _wanted_to_go_on(miss, span):
                return True
        elif not _is_layout(miss):
            return True
    return False


def after_a_bracket(output: Output, choices: Choices, texts: Sequence[bytes | None]) -> Choices:
    """A model that wants a new line after `{` or `[` means to put something there, so it may not close it."""
    miss = choices.miss
    if miss is None or miss.allowed > _COLLAPSED or not miss.wish.isspace():
        return choices
    likeliest = (token for token, score in choices.allowed.top(REPAIR_TOP_TOKENS) if score > -math.inf)
    closers = [token for token in likeliest if (texts[token] or b"").startswith((b"}", b"]"))]
    return output.choices_without(choices, closers)


def wished_text(output: Output, span: Span) -> str:
    """How the model would have begun this value, up to and with the first token that the mask banned."""
    tracker = output.values()
    assert tracker
    for token in range(span.first_token, _last_token(output, span) + 1):
        if (miss := output.misses.get(token)) and not _is_layout(miss):
            return tracker.text(span.start, max(tracker.start_of(token), span.start)) + miss.wish
    return tracker.text(span.start, span.end)


def was_cut(output: Output, span: Span) -> bool:
    """Whether the constraint closed a value that the model would have gone on with, as `maxLength` does."""
    miss = output.misses.get(span.last_token) if span.last_token is not None else None
    return miss is not None and span.kind != "object" and _wanted_to_go_on(miss, span)
