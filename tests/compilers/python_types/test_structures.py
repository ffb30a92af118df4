"""Models, containers and unions: what the mask allows is valid, and what it can't enforce is refused."""

import collections
import dataclasses
import datetime
import enum
import ipaddress
import json
import pathlib
import random
import re
import uuid
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

import pydantic
import pytest
from generators import seeds
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from support import byte_vocabulary, judge, tokens_needed, walk, wordy_vocabulary
from typing_extensions import NotRequired, TypeAliasType, TypedDict

import structgen
from structgen import JsonSchema
from structgen.compilers.schema.drafts import UNENFORCEABLE

T = TypeVar("T")


class Color(enum.Enum):
    RED = "red"
    GREEN = "green"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 10


class Rank(enum.Enum):
    FIRST = 1


@dataclasses.dataclass
class Point:
    x: int
    y: float = 0.0


class Options(TypedDict):
    verbose: bool
    name: NotRequired[str]


class Pair(NamedTuple):
    left: int
    right: str


class Folder(BaseModel):
    label: str = Field(alias="Label", max_length=5)
    folders: list["Folder"] = []


class Box(BaseModel, Generic[T]):
    item: T


class Move(BaseModel):
    op: Literal["move"] = "move"
    steps: int = Field(0, gt=0, le=9, multiple_of=3)


class Say(BaseModel):
    op: Literal["say"] = "say"
    text: str = ""


class Trimmed(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, str_min_length=2, str_max_length=4, strict=True)
    name: str
    count: int


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    name: str


class Encoded(BaseModel):
    model_config = ConfigDict(val_json_bytes="hex")
    data: bytes


class Nested(BaseModel):
    first: int = Field(validation_alias=pydantic.AliasPath("items", 0))


class Skipped(BaseModel):
    secret: pydantic.json_schema.SkipJsonSchema[int]


@pydantic.dataclasses.dataclass(config=ConfigDict(extra="forbid"))
class Derived:
    side: int
    area: int = dataclasses.field(default=0, init=False)


Above = TypeAliasType("Above", Annotated[int | float, Field(gt=1)])
Stamp = TypeAliasType("Stamp", datetime.datetime)
Host = TypeAliasType("Host", pydantic.IPvAnyAddress)


class Shared(BaseModel):
    model_config = ConfigDict(strict=True)
    sizes: tuple[Above, Above]
    span: tuple[Stamp, Stamp]
    routes: dict[Host, Host]


class Spot(BaseModel, frozen=True):
    x: int
    y: int


class Tagged(BaseModel, frozen=True):
    tags: list[str]


class Defaulted(BaseModel, frozen=True):
    x: int = 0


LOWERED = Annotated[str, pydantic.StringConstraints(to_lower=True, strip_whitespace=True)]
SAME = pydantic.AfterValidator(lambda value: value)
DAY = datetime.date(2020, 2, 28)
TYPES = [
    *(int, float, str, bool, None, Any, bytes, Color, Level, Point, Options, Pair, Folder, Trimmed, Open),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta, uuid.UUID, Decimal),
    *(pydantic.NaiveDatetime, pydantic.AwareDatetime, pydantic.UUID4, pydantic.HttpUrl, pydantic.AnyUrl),
    Box[list[Color]],
    Literal["a", 1, None],
    int | str | None,
    tuple[int, str],
    tuple[Level, ...],
    dict[str, Point],
    dict[int, bool],
    dict[Color, int],
    dict[Level, int],
    dict[uuid.UUID, int],
    dict[Annotated[str, Field(pattern="^[a-c]+$")], int],
    Annotated[dict[int, int], Field(min_length=3)],
    Annotated[set[str], Field(min_length=2)],
    Annotated[set[tuple[int, Color]], Field(min_length=2)],
    Annotated[frozenset[Spot], Field(min_length=2)],
    Annotated[frozenset[float], Field(min_length=2)],
    Annotated[list[int], Field(min_length=1, max_length=2)],
    Annotated[Move | Say, Field(discriminator="op")],
    Annotated[float, Field(gt=0, lt=1)],
    Annotated[int, pydantic.AfterValidator(int), Field(ge=5)],
    Annotated[str, Field(pattern=r"^\w\W\d\D\s\S$")],
    Annotated[str, Field(pattern=re.compile("^ab$", re.I))],
    Annotated[bytes, Field(max_length=3)],
    Annotated[Decimal, Field(ge=1, lt=Decimal("2.5"))],
    Annotated[Decimal, Field(max_digits=4, decimal_places=2)],
    Annotated[Decimal, Field(max_digits=2, decimal_places=2)],
    Annotated[Decimal, Field(max_digits=3)],
    Annotated[Decimal, Field(decimal_places=1, gt=0)],
    Annotated[datetime.date, Field(gt=DAY, le=DAY + datetime.timedelta(3))],
    pydantic.RootModel[list[int]],
    *(
        Nested,
        Encoded,
        complex,
        pydantic.PostgresDsn,
        collections.Counter[int],
        collections.OrderedDict[int, int],
    ),
    dict[Decimal, int],
    *(set, Derived, Shared, dict[int | Color, int], dict[bool, int], collections.deque[int]),
    Annotated[dict[uuid.UUID, int], Field(min_length=2)],
    Annotated[set[LOWERED], Field(min_length=3)],
    Annotated[dict[float, int], Field(min_length=3)],
    Annotated[set[LOWERED | None], Field(min_length=3)],
    set[Any | int],
    dict[Annotated[Rank, pydantic.BeforeValidator(int)], int],
    Annotated[int, Field(gt=5), SAME, Field(gt=1000)],
    Annotated[datetime.date, SAME, Field(gt=datetime.date(9000, 1, 1))],
    Annotated[Decimal, SAME, Field(gt=10, max_digits=2)],
    Annotated[str, SAME, Field(pattern="^a$")],
    Annotated[str, Field(min_length=20), SAME, Field(min_length=1)],
    Annotated[set[int], SAME, Field(min_length=3)],
    Annotated[str | list[int], Field(min_length=4)],
    Annotated[pydantic.SecretStr, Field(min_length=4)],
    Annotated[float, Field(gt=1e16, lt=1e16 + 8)],
    Annotated[float, Field(gt=Decimal("100.5"))],
    Annotated[Decimal, Field(le=Decimal("1e30"))],
]


@pytest.mark.parametrize("output", TYPES, ids=lambda output: str(output).partition(" at 0x")[0][:70])
def test_every_output_validates(output):
    guide, adapter = structgen.compile(output, wordy_vocabulary()), TypeAdapter(output)
    for seed in seeds(25):
        rng = random.Random(seed)
        text = walk(guide, rng, tokens_needed(guide) + rng.choice([3, 15, 40]))
        expected = adapter.validate_json(text)
        if isinstance(expected, dict) and len(expected) < len(json.loads(text)):
            assert output == dict[Decimal, int]  # Its keys have several spellings, and `parse` objects.
            continue
        if isinstance(expected, Decimal):  # Pydantic itself loses some of a bare number's digits.
            expected = Decimal(json.loads(text, parse_float=Decimal))
        assert repr(JsonSchema(output)._parse(text)) == repr(expected)


@pytest.mark.parametrize(
    ("output", "value"),
    [
        (Folder, Folder(Label="a", folders=[Folder(Label="é")])),
        (Decimal, Decimal("-4.50")),
        (Annotated[Decimal, Field(max_digits=4, decimal_places=2)], Decimal("12.5")),
        (datetime.datetime, datetime.datetime(2020, 1, 2, 3, 4, 5, 678)),
        (datetime.timedelta, datetime.timedelta(days=400, seconds=3601.5)),
        (set[str], {"a", "b"}),
        (dict[int, float], {-3: 1e-9}),
        (Annotated[str, Field(pattern=r"^\w+$")], "José"),
        (pydantic.HttpUrl, pydantic.HttpUrl("https://a-b.example.com:8080/p?q=1#f")),
    ],
    ids=lambda item: str(item)[:40],
)
def test_what_pydantic_writes_is_allowed(output, value):
    assert judge(output)(TypeAdapter(output).dump_json(value, by_alias=True).decode())


def test_a_type_allows_only_its_fields_unless_it_asks_for_more():
    assert judge(Open)('{"name": "a", "more": 1}')
    for output, value in [(Say, {}), (Point, {"x": 1}), (Options, {"verbose": True})]:
        assert judge(output)(json.dumps(value)) and not judge(output)(json.dumps(value | {"more": 1}))


@pytest.mark.parametrize(
    "output",
    [
        *(Skipped, Literal[b"a"], dict[Literal[1, 2], int], pydantic.Json[int]),
        dict[Rank, int],
        *(
            Annotated[set[item], Field(min_length=2)]
            for item in (uuid.UUID, uuid.UUID | None, pathlib.Path, ipaddress.IPv6Address, int | bool)
        ),
        Annotated[dict[pathlib.Path, int], Field(min_length=2)],
        Annotated[dict[Decimal, int], Field(min_length=2)],
        dict[Annotated[int, Field(multiple_of=3)], int],
        *(Annotated[str, Field(pattern=pattern)] for pattern in ("[a-z--c]", "[a[b]]", r"\<a")),
    ],
    ids=lambda output: str(output).partition(" at 0x")[0][:70],
)
def test_a_type_whose_outputs_could_fail_validation_is_refused(output):
    with pytest.raises((structgen.ConstraintError, structgen.UnsupportedError)):
        structgen.compile(output, byte_vocabulary())


def test_a_bound_that_cannot_be_enforced_is_refused():
    with pytest.raises(structgen.UnsupportedError, match="now_op"):
        structgen.compile(pydantic.PastDatetime, byte_vocabulary())
    assert structgen.compile(
        JsonSchema(pydantic.PastDatetime, unsupported="relax"), byte_vocabulary()
    ).relaxed


@pytest.mark.parametrize(
    ("key", "spelling", "others"),
    [
        (int, "7", ["07", "+7", "7.0", " 7"]),
        (int, "0", ["-0", "00"]),
        (float, "1.0", ["1", "1.00", "1e0", "1.0000000000000000001"]),
        (float, "0.0", ["-0.0", "0e+00"]),
        (float, "3e-05", ["0.00003", "3e-5", "3.0e-05", "30e-06"]),
        (bool, "true", ["True", "1"]),
        (uuid.UUID, str(uuid.UUID(int=10)), [str(uuid.UUID(int=10)).upper(), uuid.UUID(int=10).hex]),
        (datetime.date, "2024-01-02", ["2024-01-02T00:00:00"]),
        (datetime.time, "09:30:00", ["09:30", "09:30:00.0", "09:30:00.000000"]),
        (datetime.datetime, "2024-01-02T00:00:00", ["2024-01-02", "2024-01-02 00:00:00", "2024-01-02T00:00"]),
        (LOWERED, "é b", ["É b", "é B", " é b"]),
    ],
    ids=lambda item: str(item)[:30],
)
def test_a_key_has_one_spelling(key, spelling, others):
    allows, adapter = judge(dict[key, int]), TypeAdapter(dict[key, int])
    assert allows(json.dumps({spelling: 1}, ensure_ascii=False))
    for other in others:
        assert len(adapter.validate_json(json.dumps({spelling: 1, other: 2}))) == 1
        assert not allows(json.dumps({other: 1}, ensure_ascii=False))


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [(str, "a", "b"), (str, "é", "e"), (int, "1", "2"), (Color, "red", "green"), (Level, "1", "10")],
)
def test_a_dict_repeats_no_key(key, first, second):
    allows = judge(dict[key, Any])
    escaped = f"\\u{ord(first[0]):04x}{first[1:]}"
    assert allows(f'{{"{first}": 1, "{second}": 2}}')
    assert not any(allows(f'{{"{first}": 1, "{again}": 2}}') for again in (first, escaped))


@pytest.mark.parametrize(
    ("key", "first", "same", "other"),
    [
        (Decimal, "1.5", "1.50", "2.50"),
        (int | float, "1", "1.0", "1.5"),
        (Stamp, "2024-01-01T00:00:00Z", "2024-01-01T01:00:00+01:00", "2024-01-01T00:00:00+01:00"),
        (datetime.timedelta, "PT1H", "PT60M", "PT61M"),
        (pydantic.HttpUrl, "http://a.org", "http://a.org/", "http://a.org/b"),
        (Host, "::1", "::01", "::2"),
        (pathlib.Path, "docs", "docs/", "src/"),
    ],
    ids=lambda item: str(item)[:30],
)
def test_two_spellings_of_one_key_are_an_error_and_not_a_lost_entry(key, first, same, other):
    output = list[Box[dict[key, key | None] | None]]
    distinct, merging = (json.dumps([{"item": {first: None, second: None}}]) for second in (other, same))
    assert len(structgen.parse(output, distinct)[0].item) == 2
    with pytest.raises(structgen.OutputError, match="an entry would be lost"):
        structgen.parse(output, merging)


@pytest.mark.parametrize(
    ("item", "first", "second"),
    [(tuple[int, float], [1, 2.5], [2, 2.5]), (Spot, {"x": 1, "y": 2}, {"x": 2, "y": 1})],
)
def test_a_set_of_tuples_or_models_repeats_no_item(item, first, second):
    assert len(structgen.parse(set[item], json.dumps([first, second]))) == 2
    assert not structgen.check(set[item], json.dumps([first, first]))


def test_a_type_may_be_both_a_key_and_a_value():
    allows = judge(dict[Level, Level])
    assert allows('{"1": 10}') and not allows('{"1": "10"}') and not allows('{"2": 10}')


def at_least_two(item):
    return Annotated[set[item], Field(min_length=2)]


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        *((kind, None) for kind in (set[Defaulted], set[tuple[Decimal, int]])),
        *((at_least_two(item), None) for item in (Spot, tuple[int, str], tuple[Color, Spot | None], Pair)),
        *((at_least_two(item), "min_length") for item in (Defaulted, tuple[Decimal, int], tuple[LOWERED])),
        (at_least_two(frozenset[int]), "min_length"),
        *((set[item], "hashable") for item in (Say, Point, Tagged, list[int], tuple[Any, ...])),
    ],
    ids=lambda item: str(item).partition(" at 0x")[0][:70],
)
def test_a_set_is_marked_where_distinct_json_could_fail_to_fill_it(output, reason):
    mark = json.loads(JsonSchema(output)._text).get(UNENFORCEABLE)
    assert reason in mark if reason else mark is None


def test_a_bound_given_as_a_decimal_is_shown_as_a_number():
    shown = JsonSchema(Annotated[float, Field(gt=Decimal("100.5"))])._described()
    assert json.dumps(shown) == '{"exclusiveMinimum": 100.5, "type": "number"}'


def test_a_set_of_anything_holds_only_what_can_be_hashed():
    assert judge(set)('[1, "a", null]') and not judge(set)("[[1]]") and not judge(set)("[{}]")
