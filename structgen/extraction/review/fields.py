"""Lays a record out as the lines that the page shows, and decides which marks each line gets.

A line, here called a field, is a leaf of the value, or the heading of a list or an object. The page's script
only displays the fields. Each has a `name`, a `depth` and a `value`, and these keys where they apply:

- `kind`: "group" for a heading, or "blank" if `value` only describes a null or a key that was left out.
- `marks`: some of "forced", "unsure", "ambiguous", "unsourced" and "conflict".
- `confidence`, and `others`, the values that lost a conflict.
- `span`, the quote's start and end as JavaScript counts them, its `page`, and its `spelling` in the document
  if that is not the value.
"""

from __future__ import annotations

import datetime
import decimal
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from structgen.compilers.json_cursor import pointer_of, steps_of
from structgen.extraction.review.documents import id_as_text

_LEFT_OUT = object()


class _Node(NamedTuple):
    """A part of a value. `pointers` has the pointer of each container around it, and then its own."""

    pointers: tuple[str, ...]
    name: str
    depth: int
    value: Any


def entry_for(record: dict[str, Any], document: str, unsure_below: float) -> dict[str, Any]:
    """All that the page shows of one record. Its `marks` are what the filters look at."""
    entry: dict[str, Any] = {"id": id_as_text(record["id"]), "text": document}
    if record["error"] is not None:
        if record["rejected"] is not None:
            entry["rejected"] = _as_text(record["rejected"], indent=2)
        return entry | {"error": record["error"], "marks": ["error"], "fields": []}
    fields = list(_fields(record, document, unsure_below))
    marks = {mark for field in fields for mark in field.get("marks", [])}
    return entry | {"marks": sorted(marks), "fields": fields}


def _fields(record: dict[str, Any], document: str, unsure_below: float) -> Iterator[dict[str, Any]]:
    forced, shares = set(record["forced"]), record["confidence"] or {}
    offsets = _utf16_offsets(document, record["quotes"])
    searched = _folded(document)
    for node in _nodes(record):
        pointer = node.pointers[-1]
        quote, share = record["quotes"].get(pointer), shares.get(pointer)
        applies = {
            "forced": not forced.isdisjoint(node.pointers),
            "unsure": share is not None and share < unsure_below,
            "ambiguous": quote and quote.get("ambiguous"),
            "unsourced": not quote and isinstance(node.value, str) and _folded(node.value) not in searched,
            "conflict": pointer in record["conflicts"],
        }
        field = {"name": node.name, "depth": node.depth, **_shown(node.value)}
        details = {
            "marks": [mark for mark, does in applies.items() if does] or None,
            "confidence": share,
            "others": [_as_text(other) for other in record["conflicts"].get(pointer, [])[1:]] or None,
        }
        if quote:
            details["span"] = [offsets[quote["start"]], offsets[quote["end"]]]
            details["page"] = quote.get("page")
            details["spelling"] = (
                None if _squeezed(quote["text"]) == _squeezed(field["value"]) else quote["text"]
            )
        yield field | {key: detail for key, detail in details.items() if detail is not None}


def _nodes(record: dict[str, Any]) -> list[_Node]:
    """The parts of the value in reading order, and then those that the record names but the value lacks."""
    nodes = list(_walk(_Node(("",), "value", -1, record["value"])))
    known = {node.pointers[-1] for node in nodes}
    for pointer in dict.fromkeys([*record["forced"], *record["conflicts"]]):
        if pointer not in known:
            steps = steps_of(pointer)
            name = " / ".join(f"#{int(step) + 1}" if _is_index(step) else step for step in steps)
            nodes.append(_Node((pointer,), name, 0, _LEFT_OUT))
    # The whole value needs no heading, unless something is said about it that its parts don't show.
    if _parts(record["value"]) and "" not in record["conflicts"] and "" not in (record["confidence"] or {}):
        return nodes[1:]
    return [node._replace(depth=node.depth + (node.value is not _LEFT_OUT)) for node in nodes]


def _is_index(step: str) -> bool:
    return step.isascii() and step.isdigit() and len(step) < 10


def _walk(node: _Node) -> Iterator[_Node]:
    yield node
    for step, part in _parts(node.value):
        name = f"#{step + 1}" if isinstance(step, int) else step
        pointer = node.pointers[-1] + pointer_of([step])
        yield from _walk(_Node((*node.pointers, pointer), name, node.depth + 1, part))


def _parts(value: Any) -> list[tuple[str | int, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list) else []


def _shown(value: Any) -> dict[str, Any]:
    if value is _LEFT_OUT:
        return {"kind": "blank", "value": "left out"}
    if _parts(value):
        count = f"{len(value):,} item{'s' if len(value) > 1 else ''}"
        return {"kind": "group", "value": count if isinstance(value, list) else ""}
    if value in (None, "", [], {}):
        return {"kind": "blank", "value": json.dumps(value)}
    return {"value": _as_text(value)}


def _as_text(value: Any, indent: int | None = None) -> str:
    """Every value becomes text here, because JavaScript would round a long number."""
    if isinstance(value, str):
        return value
    # Parquet and XLSX give these values in their own types.
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        # The column pads every value with zeros, of which an amount of money shows two places.
        whole, _, places = f"{value:f}".partition(".")
        return f"{whole}.{places[:2]}{places[2:].rstrip('0')}".rstrip(".")
    return json.dumps(value, ensure_ascii=False, indent=indent, default=str)


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _folded(text: str) -> str:
    return _squeezed(text).casefold()


def _utf16_offsets(document: str, quotes: dict[str, dict[str, Any]]) -> dict[int, int]:
    """Maps each offset of the quotes to JavaScript's, in which a character such as an emoji counts twice."""
    offsets, previous, units = {}, 0, 0
    for offset in sorted({quote[edge] for quote in quotes.values() for edge in ("start", "end")}):
        units += len(document[previous:offset].encode("utf-16-le", "surrogatepass")) // 2
        offsets[offset], previous = units, offset
    return offsets
