"""Finds which values of a finished output structgen chose or cut, and how sure the model was of each."""

from __future__ import annotations

import json
import math

from structgen.compilers.json_cursor import pointer_of
from structgen.compilers.schema.outline import Outline
from structgen.decoding.collapse import has_collapsed, was_cut
from structgen.decoding.output import Output
from structgen.decoding.values import Span, ValueTracker


def forced_pointers(output: Output) -> list[str]:
    """The JSON Pointers of the values that structgen chose or cut.

    An answer that is not JSON is one value, whose pointer is "", unless a loop of tool calls was cut.
    """
    tracker = output.values()
    if not tracker:
        return [""] if output.finish_reason in ("budget", "length") else list(output.repaired.values())
    outline, repaired, pointers = output.outline(), set(output.repaired.values()), []
    for span in sorted(tracker.recent(0), key=lambda span: span.start):
        if (
            span.pointer in repaired
            or _was_changed(output, span, outline)
            or _may_be_at_its_bound(output, tracker, span, outline)
        ):
            pointers.append(span.pointer)
        if span.kind == "object":
            pointers += [pointer for pointer in output.left_out if pointer.rpartition("/")[0] == span.pointer]
        if output.overruled_at is not None and (
            span.last_token is None or span.last_token >= output.overruled_at
        ):
            pointers += _lost_to_the_budget(tracker, span, outline, output.overruled_at)
    return list(dict.fromkeys(pointers))


def _was_changed(output: Output, span: Span, outline: Outline) -> bool:
    if was_cut(output, span):
        return True
    return span.is_scalar and has_collapsed(output, span) and not outline.is_constant(span.path)


def _may_be_at_its_bound(output: Output, tracker: ValueTracker, span: Span, outline: Outline) -> bool:
    """Where the model was not asked about a value's end, a value of the greatest length may have been cut."""
    if span.last_token is None or _was_asked_about_its_end(output, tracker, span):
        return False
    if span.kind == "string":
        length = len(json.loads(tracker.text(span.start, span.end), strict=False))
        return outline.is_upper_bound(span.path, "Length", length)
    return span.kind == "array" and outline.is_upper_bound(span.path, "Items", len(tracker.members(span)))


def _was_asked_about_its_end(output: Output, tracker: ValueTracker, span: Span) -> bool:
    """A list's end tells nothing if the mask had already turned the model aside in its last item."""
    if span.last_token not in output.misses:
        return False
    if span.kind != "array" or not (items := tracker.members(span)):
        return True
    return not any(output.misses.get(token) for token in range(items[-1].first_token, span.last_token or 0))


def _lost_to_the_budget(tracker: ValueTracker, span: Span, outline: Outline, overruled_at: int) -> list[str]:
    """Once the budget has changed a token, any later value may differ from the model's own."""
    if span.kind != "object":
        return [span.pointer]
    members = tracker.members(span)
    written = {member.path[-1] for member in members}
    left_out = [pointer_of([*span.path, key]) for key in outline.keys(span.path) if key not in written]
    was_overruled_here = not any((member.last_token or 0) > overruled_at for member in members)
    is_whole_lost = span.first_token >= overruled_at and outline.has_alternatives(span.path)
    if (
        outline.is_map(span.path)
        or is_whole_lost
        or (was_overruled_here and not left_out and outline.is_open(span.path))
    ):
        return [span.pointer, *left_out]
    return left_out


def confidences(output: Output) -> dict[str, float]:
    """The model's own probability of each leaf, from before the mask. It is empty without log-probs."""
    tracker = output.values()
    if not output.logprobs:
        return {}
    if not tracker:
        return {"": math.exp(sum(output.logprobs))}
    found = {}
    for span in sorted(tracker.closed, key=lambda span: span.start):
        assert span.last_token is not None
        if span.is_scalar or not tracker.members(span):
            # The closing token also decides what follows the value, so it counts only if the value was cut.
            has_own_closer = span.kind in ("string", "number") and span.last_token > span.first_token
            is_counted = not has_own_closer or was_cut(output, span)
            logprobs = output.logprobs[span.first_token : span.last_token + is_counted]
            found[span.pointer] = math.exp(sum(logprobs))
    return found
