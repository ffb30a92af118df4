"""Explains why a schema rejects a JSON text, by naming the place in the value and the keyword that fails.

The kernel knows only the position at which a text goes wrong. So the text is also given to the `jsonschema`
package, and the error that lies nearest to that position is reported. The verdict itself is always the
kernel's.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from structgen.compilers.json_cursor import JsonCursor, Path
from structgen.compilers.quotes.kinds import TEXT
from structgen.compilers.quotes.source_text import SourceText
from structgen.compilers.schema import drafts, formats, openapi, patterns
from structgen.errors import StructgenError

_NARROWED = (
    "the value is valid, but is not written as this guide writes it: see its key_order and "
    "whitespace, and the narrowed spellings"
)


class Diagnosis(NamedTuple):
    """Why a text is rejected: a path such as "$.items[0]", the keyword if one is known, and a message."""

    path: str
    keyword: str | None
    reason: str


def diagnose(text: str, position: int, errors_in: Callable[[Any], list[Any] | None]) -> Diagnosis:
    """Explains why a text is rejected at a position.

    `errors_in` returns the errors in a parsed value, as `violations` does.
    """
    cursor = JsonCursor()
    cursor.read(text[:position])
    path = cursor.path
    repeated: list[str] = []

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        repeated.extend(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        return dict(pairs)

    try:
        value = json.loads(text, object_pairs_hook=members)
    except (ValueError, RecursionError):
        cut_off = position == len(text)
        return Diagnosis(_show(path), None, "the text ends too soon" if cut_off else "the text is not JSON")
    errors = errors_in(value)
    if errors is None:
        return Diagnosis(_show(path), None, "the value is not allowed here")
    if not errors:
        return Diagnosis(_show(path), None, f"the key {repeated[0]!r} is repeated" if repeated else _NARROWED)

    def nearness(error: Any) -> tuple[bool, int]:
        """Ranks first the errors on the path to the position, and then those closest to it in depth."""
        where = list(error.absolute_path)
        return where[: len(path)] == path[: len(where)], -abs(len(where) - len(path))

    error = max(errors, key=nearness)
    # An error in "anyOf" or "oneOf" holds the errors of each alternative. The alternative that the text
    # followed furthest gives the best explanation.
    while deeper := [
        e for e in error.context if len(e.absolute_path) > len(error.absolute_path) and nearness(e)[0]
    ]:
        best = max(deeper, key=nearness)
        if nearness(best) <= nearness(error):
            break
        error = best
    # Where a quote may also be null, the quote is what was meant.
    error = next((inner for inner in error.context if inner.validator == drafts.QUOTE), error)
    return Diagnosis(_show(list(error.absolute_path)), error.validator or "false", error.message[:300])


def _show(path: Path) -> str:
    """Writes a path in the style of JSONPath, such as `$.items[0]["first name"]`."""
    return "$" + "".join(
        f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{json.dumps(step)}]"
        for step in path
    )


def _also_as_a_flag(check: Callable[..., Any], inclusive: str) -> Callable[..., Any]:
    """Wraps the check of an exclusive bound, so that it also takes draft 4's boolean form.

    In that form, `true` makes the bound of the `inclusive` keyword strict.
    """

    def checked(validator: Any, rule: Any, value: Any, schema: Any) -> Any:
        if not isinstance(rule, bool):
            return check(validator, rule, value, schema)
        return check(validator, schema[inclusive], value, schema) if rule and inclusive in schema else ()

    return checked


def _unless_nullable(check: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a keyword's check, so that it accepts null wherever OpenAPI's "nullable" allows it."""

    def checked(validator: Any, rule: Any, value: Any, schema: Any) -> Any:
        return () if value is None and openapi.allows_null(schema) else check(validator, rule, value, schema)

    return checked


def _pattern_checks() -> dict[str, Any]:
    """Checks for `jsonschema` that read patterns and formats as the compiler does, by keyword."""
    import jsonschema

    def matches(source: str, text: str) -> bool:
        return patterns.pattern(source).matches(text)

    def pattern(validator: Any, source: str, text: Any, schema: Any) -> Iterator[Any]:
        if isinstance(text, str) and not matches(source, text):
            yield jsonschema.ValidationError(f"{text!r} does not match {source!r}")

    def format_(validator: Any, name: str, text: Any, schema: Any) -> Iterator[Any]:
        if isinstance(text, str) and name in formats.NAMES and not formats.format_pattern(name).matches(text):
            yield jsonschema.ValidationError(f"{text!r} is not a {name}")

    def by_pattern(validator: Any, rules: Any, members: Any, schema: Any) -> Iterator[Any]:
        for key in members if isinstance(members, dict) else ():
            for source in rules:
                if matches(source, key):
                    yield from validator.descend(members[key], rules[source], path=key)

    def additional(validator: Any, rule: Any, members: Any, schema: Any) -> Iterator[Any]:
        for key in members if isinstance(members, dict) else ():
            if key in schema.get("properties", ()) or any(
                matches(p, key) for p in schema.get("patternProperties", ())
            ):
                continue
            if rule is False:
                yield jsonschema.ValidationError(f"the key {key!r} is not allowed")
            else:
                yield from validator.descend(members[key], rule, path=key)

    return {
        "pattern": pattern,
        "format": format_,
        "patternProperties": by_pattern,
        "additionalProperties": additional,
    }


def _quote_check(source: SourceText | None) -> dict[str, Any]:
    """A check for `jsonschema` that searches the source, if there is one."""
    import jsonschema

    def quote(validator: Any, rule: Any, text: Any, schema: Any) -> Iterator[Any]:
        kind = TEXT if rule is True else rule
        if source and kind and isinstance(text, str) and not source.occurrences(kind, text):
            wanted = "whole words" if kind == TEXT else f"one {kind}"
            yield jsonschema.ValidationError(f"{text!r} does not stand in the source as {wanted}")

    return {drafts.QUOTE: quote}


def violations(
    schema: Any, documents: dict[str, Any], value: Any, is_openapi: bool, source: SourceText | None
) -> list[Any] | None:
    """The errors that the `jsonschema` package finds in a value, or None if it can't judge the schema."""
    import jsonschema
    import referencing
    import referencing.jsonschema

    newest = jsonschema.Draft202012Validator
    specification = referencing.jsonschema.DRAFT202012
    # A schema with no "$schema" may use older keywords that make the newest validator raise, so draft 7's
    # validator is tried next.
    for default in (newest, jsonschema.Draft7Validator):
        try:
            resources = [
                (uri, referencing.Resource.from_contents(d, specification)) for uri, d in documents.items()
            ]
            stock = default if is_openapi else jsonschema.validators.validator_for(schema, default)
            checks = {**stock.VALIDATORS, **_pattern_checks(), **_quote_check(source)}
            for exclusive, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
                if exclusive in checks:
                    checks[exclusive] = _also_as_a_flag(checks[exclusive], inclusive)
            if is_openapi:
                checks = {keyword: _unless_nullable(check) for keyword, check in checks.items()}
            kind = jsonschema.validators.extend(stock, checks)  # type: ignore[no-untyped-call]
            # The root's "$schema" is dropped, since `jsonschema` would then switch back to its stock checks.
            root = {k: v for k, v in schema.items() if k != "$schema"} if isinstance(schema, dict) else schema
            registry = referencing.Registry().with_resources(resources)
            return list(kind(root, registry=registry).iter_errors(value))
        except StructgenError:
            return None
        except Exception:
            # A failure here costs only the explanation, because the verdict is the kernel's.
            continue
    return None
