"""Long RoPE, as in Phi-3, encodes all positions in another way once a sequence is longer than some length.

transformers chooses by the last position in a pass. So short and long sequences can't share a pass or a
prefix, and a sequence that becomes long has to be read again. Here a feed is long if its `prompt_length` is.
"""

from __future__ import annotations

from collections.abc import Iterator

from structgen.backends.transformers.prefixes import NO_PAST
from structgen.decoding.forward import Feed


def short_and_long(feed: Feed, longest_short: float) -> Iterator[Feed]:
    """One feed or two that give this one's rows, each as a pass over just the tokens before it would."""
    past = feed.past or NO_PAST
    length = len(past.tokens) + len(feed.tokens)
    if max(length, feed.prompt_length) <= longest_short:
        yield _from_the_start(feed) if past.is_long else feed
        return
    excess = length - int(longest_short)
    if feed.prompt_length <= longest_short and feed.wanted > excess:
        short = feed._replace(tokens=feed.tokens[:-excess], wanted=feed.wanted - excess)
        yield from short_and_long(short, longest_short)
        feed = feed._replace(wanted=excess)
    feed = feed._replace(prompt_length=max(feed.prompt_length, int(longest_short) + 1))
    yield feed if past.is_long else _from_the_start(feed)


def _from_the_start(feed: Feed) -> Feed:
    return feed._replace(past=None, tokens=[*(feed.past or NO_PAST).tokens.tolist(), *feed.tokens])
