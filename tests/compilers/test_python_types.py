import collections
import dataclasses
import datetime
import enum
import json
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
from typing_extensions import NotRequired, TypedDict

import structgen
from structgen import JsonSchema

T = TypeVar("T")


class Color(enum.Enum):
    RED = "red"
    GREEN = "green"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 10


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
    *(Encoded, complex, pydantic.PostgresDsn, collections.Counter[int], collections.OrderedDict[int, int]),
    dict[Decimal, int],
    Annotated[dict[float, int], Field(min_length=3)],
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


@pytest.mark.parametrize("output", TYPES, ids=lambda output: str(output)[:70])
def test_every_output_validates(output):
    guide, adapter = structgen.compile(output, wordy_vocabulary()), TypeAdapter(output)
    for seed in seeds(25):
        rng = random.Random(seed)
        text = walk(guide, rng, tokens_needed(guide) + rng.choice([3, 15, 40]))
        assert repr(JsonSchema(output)._parse(text)) == repr(adapter.validate_json(text))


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
        *(Nested, Skipped, Literal[b"a"], dict[Literal[1, 2], int], pydantic.Json[int]),
        Annotated[set[uuid.UUID], Field(min_length=2)],
        *(Annotated[str, Field(pattern=pattern)] for pattern in ("[a-z--c]", "[a[b]]", r"\<a")),
    ],
    ids=lambda output: str(output)[:70],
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
