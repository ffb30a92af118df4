"""Jump-forward writes the text that a constraint forces, without asking the model for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from structgen.guides.interface import certain_tokens, forced_text, tokens_of, vocabulary_of
from structgen.guides.matcher import Matcher

# How a tokenizer splits a text depends on the few tokens just before it.
_CONTEXT_TOKENS = 2


def forced_tokens(matcher: Matcher, before: Sequence[int], encode: Callable[[str], list[int]]) -> list[int]:
    """The tokens of the forced text, split as the model's own tokenizer would split it after `before`."""
    forced = forced_text(matcher)
    if not forced:
        return []
    texts = tokens_of(vocabulary_of(matcher)).texts
    context = b"".join(texts[token] or b"" for token in before[-_CONTEXT_TOKENS:])
    for start in (context, b""):
        try:
            tokens = encode((start + forced).decode())
        except UnicodeDecodeError:
            continue
        # The tokens are counted from the end, since a tokenizer may put a space in front.
        count = length = 0
        while length < len(forced) and count < len(tokens):
            count += 1
            length += len(texts[tokens[-count]] or b"")
        tail = tokens[len(tokens) - count :]
        if all(texts[token] for token in tail) and b"".join(texts[token] or b"" for token in tail) == forced:
            return certain_tokens(matcher, forced, tail)
    return matcher.forced_tokens()
