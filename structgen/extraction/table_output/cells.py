"""Reads a record's JSON data as the type of its column, and never rounds it to fit."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from structgen.extraction.table_output.cell_types import Kind

# A reader raises one of these for a value that is not of its kind.
MISFIT = (ValueError, TypeError, ArithmeticError)

_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d[T ])?(\d\d:\d\d(?::\d\d)?)(?:\.(\d{1,6})0*)?(Z|[+-]\d\d:\d\d)?")
_encode = json.JSONEncoder(ensure_ascii=False).encode


def as_text(value: Any) -> str:
    """A string as it is, and any other value as JSON. A lone surrogate, which UTF-8 lacks, is escaped."""
    text = value if isinstance(value, str) else _encode(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def as_json(value: Any) -> str:
    return as_text(_encode(value))


def checked(value: Any, *classes: type) -> Any:
    """The value, if its class is one of these. A `bool` does not count as an `int` here."""
    if type(value) not in classes:
        raise TypeError(f"{type(value).__name__} is not the column's type")
    return value


def _same_number(cls: type, value: Any) -> Any:
    number = cls(checked(value, int, float))
    if type(value) is not cls and number != value:
        raise ValueError(f"{cls.__name__} would round the number")
    return number


def _decimal(value: Any) -> Decimal:
    number = Decimal(str(checked(value, str, int, float)))
    if not number.is_finite():
        raise ValueError("the decimal is not finite")
    return number


def _respelled(value: Any) -> str:
    """A time, with or without a date, in the one spelling that `fromisoformat` reads in Python 3.10.

    Later versions read more, but they drop the digits that follow the microseconds.
    """
    if not (match := _MOMENT.fullmatch(checked(value, str).upper())):
        raise ValueError("this is not a time in whole microseconds")
    day, clock, fraction, zone = match.groups("")
    return day + clock + (fraction and f".{fraction:0<6}") + zone.replace("Z", "+00:00")


# Each kind that is not nested has a function that gives the Python value for JSON data.
READERS: dict[Kind, Callable[[Any], Any]] = {
    "json": as_json,
    "label": as_text,
    "text": lambda value: as_text(checked(value, str)),
    "boolean": lambda value: checked(value, bool),
    "integer": lambda value: _same_number(int, value),
    "number": lambda value: _same_number(float, value),
    "decimal": _decimal,
    "date": date.fromisoformat,
    "time": lambda value: time.fromisoformat(_respelled(value)),
    "datetime": lambda value: datetime.fromisoformat(_respelled(value)),
    "instant": lambda value: datetime.fromisoformat(_respelled(value)),
}
