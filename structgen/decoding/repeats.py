"""Notices when a model wants to repeat an item in a list of strings that must all differ.

The mask bans the quotation mark that would close the repeat. The model would then write a near copy, such as
"tumor (" after "tumor", and go on with more of those. It has nothing new to say, so the list should end.
"""

from __future__ import annotations

from structgen.decoding.loops import Cut
from structgen.decoding.output import Output
from structgen.decoding.values import Span, ValueTracker


def _has_unique_items(output: Output, span: Span) -> bool:
    return span.kind == "array" and any(
        part.get("uniqueItems") is True for part in output.outline().at(span.path)
    )


def undecided(output: Output, tracker: ValueTracker) -> list[int]:
    """The index of the token from which the open list's next item may yet be taken back, if there is one."""
    container = next((span for span in reversed(tracker.open) if not span.is_scalar), None)
    if container is None or not _has_unique_items(output, container):
        return []
    return [tracker.token_at(tracker.member_start(container))]


def find_cut(output: Output, tracker: ValueTracker, first_token: int) -> Cut | None:
    """Where to end the list, if the mask has refused to close a repeat at this token or a later one."""
    for token in range(first_token, len(output.token_ids)):
        miss = output.misses.get(token)
        if miss is None or '"' not in miss.wish:
            continue
        position = tracker.start_of(token)
        spans = [span for span in tracker.recent(token) if span.start < position]
        item = next((span for span in spans if span.kind == "string"), None)
        container = next((span for span in spans if item and item.path and span.path == item.path[:-1]), None)
        if item is None or container is None or not _has_unique_items(output, container):
            continue
        wished = tracker.text(item.start, position) + miss.wish
        earlier = [member for member in tracker.members(container) if member.start < item.start]
        if any(wished.startswith(tracker.text(member.start, member.end)) for member in earlier):
            return Cut(container, earlier[-1].end or 0)
    return None
