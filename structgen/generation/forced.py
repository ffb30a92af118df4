"""Jump-forward: the tokens that a constraint forces, as the model would have seen their text."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from structgen.guides.matcher import Matcher

# How a text is split depends on what stands just before it.
_CONTEXT_TOKENS = 2


def forced_tokens(matcher: Matcher, before: Sequence[int], encode: Callable[[str], list[int]]) -> list[int]:
    forced = matcher._sequence.forced_text()
    if not forced:
        return []
    texts = matcher._vocabulary._texts
    context = b"".join(texts[token] or b"" for token in before[-_CONTEXT_TOKENS:])
    for start in (context, b""):
        try:
            tokens = encode((start + forced).decode())
        except UnicodeDecodeError:
            continue
        # From the end, since a tokenizer may put a space in front.
        count = length = 0
        while length < len(forced) and count < len(tokens):
            count += 1
            length += len(texts[tokens[-count]] or b"")
        tail = tokens[len(tokens) - count :]
        if all(texts[token] for token in tail) and b"".join(texts[token] or b"" for token in tail) == forced:
            return matcher._certain(forced, tail)
    return matcher.forced_tokens()
