"""One step of beam search, which ranks sequences by their probability under the mask."""

from __future__ import annotations

import math

from structgen.decoding.output import Choices
from structgen.decoding.sequence import Sequence


def next_beams(
    live: list[tuple[Sequence, Choices]], finished: list[Sequence], beams: int, n: int, end_count: int
) -> list[Sequence]:
    """The `n` best sequences that have finished, and then at most `beams` that may yet overtake them."""
    # This many candidates leave `beams` live ones even if every end token is among the best.
    count = beams * (1 + end_count)
    candidates = [
        (parent.output.weight + logprob, token, parent, choices)
        for parent, choices in live
        for token, logprob in choices.constrained.top(count)
        if logprob > -math.inf
    ]
    candidates.sort(key=lambda candidate: -candidate[0])
    finished, growing = list(finished), []
    for _, token, parent, choices in candidates[:count]:
        child = parent.fork()
        child.output.take(token, choices)
        if child.output.finish_reason:
            finished.append(child)
        else:
            growing.append(child)
        if len(growing) == beams:
            break
    finished = sorted(finished, key=lambda sequence: -sequence.output.weight)[:n]
    if len(finished) == n:
        # A weight can only fall, so a beam that is below all of these can't overtake any.
        growing = [sequence for sequence in growing if sequence.output.weight > finished[-1].output.weight]
    return finished + growing
