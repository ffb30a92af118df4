"""The values that people write come out as they were written."""

import collections
import dataclasses
import datetime
import json
import random
import re
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

import pydantic
import pytest
from generators import seeds
from pydantic import BaseModel, Field, TypeAdapter
from support import judge
from typing_extensions import TypedDict

import structgen
from structgen.compilers.python_types import letters

PRICE = Annotated[Decimal, Field(ge=0)]


@pytest.mark.parametrize(
    ("output", "good", "bad"),
    [
        (pydantic.IPvAnyAddress, ["198.51.100.4", "2001:db8::42"], ["the gateway", "198.51.100"]),
        (pydantic.HttpUrl, ["http://localhost:50051/ping", "http://db2/", "http://[::1]/"], ["my site"]),
        (pydantic.AnyUrl, ["s3://photos-2/cat.png", "postgresql://ann:pw@localhost:5432/shop"], ["photos"]),
        (datetime.time, ["07:45", "07:45:10"], ["24:30", "7"]),
    ],
    ids=lambda item: str(item)[:40],
)
def test_an_everyday_text_is_allowed_and_prose_is_not(output, good, bad):
    for text in map(json.dumps, good):
        assert structgen.parse(output, text) == TypeAdapter(output).validate_json(text)
    assert not any(map(judge(output), map(json.dumps, bad)))


@pytest.mark.parametrize(
    "digits", ["19.90", "1.123456789012345678", "0.000", "123456789012345678901234567890"]
)
@pytest.mark.parametrize("form", ["{}", '"{}"'])
def test_a_bounded_decimal_keeps_its_digits(digits, form):
    assert str(structgen.parse(PRICE, form.format(digits))) == digits


def test_a_decimal_in_a_string_meets_its_bounds_to_the_last_digit():
    allows = judge(Annotated[Decimal, Field(lt=Decimal("1.00000000000000000002"), decimal_places=20)])
    assert allows('"1.00000000000000000001"') and not allows('"1.00000000000000000002"')
    assert not allows('"0.000000000000000000001"')


def test_a_decimal_with_more_places_than_a_double_keeps_them_all():
    amount, digits = Annotated[Decimal, Field(max_digits=36, decimal_places=18)], "98765.123456789012345678"
    for text in (digits, f'"{digits}"'):
        assert str(structgen.parse(amount, text)) == digits
    assert not structgen.check(amount, digits + "9")


class Cash(BaseModel):
    kind: Literal["cash"] = "cash"
    amount: PRICE


class Points(BaseModel):
    kind: Literal["points"] = "points"
    amount: float


@dataclasses.dataclass
class Line:
    amount: Decimal


class Totals(TypedDict):
    net: Decimal


class Range(NamedTuple):
    share: float
    top: Decimal


class Tree(BaseModel, strict=True):
    amount: Decimal = Field(validation_alias=pydantic.AliasPath("sums", -1))
    children: list["Tree"] = []


@pytest.mark.parametrize(
    ("output", "text"),
    [
        (list[PRICE | None], "[null, 19.90]"),
        (dict[str, Decimal], '{"a \\" 1.50": 19.90}'),
        (collections.defaultdict[str, Annotated[Decimal, Field(default_factory=Decimal)]], '{"a": 19.90}'),
        (tuple[float, Decimal, Any], "[19.9, 19.90, 1.50]"),
        (tuple[Decimal, ...], "[1, 19.90]"),
        (int | Decimal | Literal["unknown"], "19.90"),
        (list[Annotated[Cash | Points, Field(discriminator="kind")]], '[{"kind": "cash", "amount": 19.90}]'),
        (Cash | Points, '{"kind": "cash", "amount": 19.90}'),
        (Line | Totals, '{"net": 19.90}'),
        (Line, '{"amount": 19.90}'),
        (Range, "[0.50, 19.90]"),
        (Tree, '{"sums": [1], "children": [{"sums": [2.5, 19.90]}]}'),
        (Annotated[Decimal, pydantic.AfterValidator(abs)], "-19.90"),
    ],
    ids=lambda item: str(item)[:50],
)
def test_a_bare_decimal_keeps_its_digits_wherever_it_is(output, text):
    value, usual = structgen.parse(output, text), TypeAdapter(output).validate_json(text)
    assert repr(value) == repr(usual).replace("Decimal('19.9')", "Decimal('19.90')") != repr(usual)


class Doubled(BaseModel):
    amount: Decimal

    @pydantic.model_validator(mode="before")
    @classmethod
    def double(cls, data):
        return {"amount": data["amount"] * 2}


class Mixed(BaseModel, extra="allow"):
    exact: Decimal
    rough: pydantic.StrictFloat
    anything: Any


@pytest.mark.parametrize(
    ("output", "text"),
    [
        (Decimal | float, "19.90"),
        (Decimal | str, "19.90"),
        (Decimal | Literal["19.90"], "19.90"),
        (list[Decimal] | list[float], "[19.90]"),
        (Cash | Points, '{"kind": "points", "amount": 19.90}'),
        (Annotated[Decimal, pydantic.BeforeValidator(lambda value: value * 2)], "19.90"),
        (Doubled, '{"amount": 19.90}'),
        (Mixed, '{"exact": 1.5, "rough": 1.50, "anything": [1.50, "1.50"], "more": 1.50}'),
    ],
    ids=lambda item: str(item)[:50],
)
def test_whatever_else_reads_a_number_gets_it_as_pydantic_gives_it(output, text):
    assert repr(structgen.parse(output, text)) == repr(TypeAdapter(output).validate_json(text))


def test_a_tool_s_argument_keeps_its_digits():
    def pay(amount: PRICE, tip: float):
        raise AssertionError("a tool is never called")

    tools = structgen.Tools([pay], format="json")
    text = tools._format.write([("pay", {"amount": 1, "tip": 0.5})]).replace("1", "19.90")
    assert repr(structgen.parse(tools, text).calls[0].arguments) == "{'amount': Decimal('19.90'), 'tip': 0.5}"


def members_of(character_class):
    """The first and last character of each range of a class, and more of them in a longer run."""
    members = re.findall(f"[{character_class}]", "".join(map(chr, range(0xD800))))
    edges = character_class.replace("-", "")
    return {*edges, *(random.Random(seed).choice(members) for seed in seeds(100))}


@pytest.mark.parametrize(
    ("output", "form"), [(pydantic.HttpUrl, '"http://{0}.org"'), (pydantic.EmailStr, '"{0}@{0}.org"')]
)
def test_the_letters_beyond_ascii_are_valid_in_a_host(output, form):
    if output is pydantic.EmailStr:
        pytest.importorskip("email_validator")
    labels = members_of(letters.LEFT_TO_RIGHT + letters.RIGHT_TO_LEFT)
    labels |= {f"क{mark}" for mark in members_of(letters.MARKS)}
    allows, adapter = judge(output), TypeAdapter(output)
    for text in map(form.format, labels):
        assert allows(text) and adapter.validate_json(text), text


def test_the_letters_of_a_mailbox_are_valid():
    pytest.importorskip("email_validator")
    names = members_of(letters.MAILBOX_LETTERS) | {f"ক{mark}" for mark in members_of(letters.MAILBOX_MARKS)}
    allows, adapter = judge(pydantic.EmailStr), TypeAdapter(pydantic.EmailStr)
    for text in map('"{}@a.org"'.format, names):
        assert allows(text) and adapter.validate_json(text), text


def test_a_card_number_is_digits():
    allows = judge(pydantic.PaymentCardNumber)
    assert allows('"4000000000000002"') and not allows('"4000"') and not allows('"four thousand and two"')
