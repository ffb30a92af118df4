"""The columns of a table and their types, which come from the schema alone."""

import collections
import dataclasses
import enum
import io
import uuid
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet
import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, Field, PlainSerializer, Secret, SecretBytes, SecretStr
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypeAliasType, TypedDict

import structgen
from structgen import JsonSchema, Quote, Quoted
from structgen.extraction.layout import Layout, warn_of_lost_values
from structgen.extraction.writers import table_writer

OWN = ["error", "finish_reason", "forced", "rejected", "conflicts", "settings", "overflow"]
JSON = "JSON text"
TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
DAY = TEXT | {"format": "date"}
DEFAULT_DECIMAL = pa.decimal128(38, 10)


def model_of(**types):
    return pydantic.create_model("Row", **{name: (kind, ...) for name, kind in types.items()})


def object_of(**properties):
    return {"type": "object", "properties": properties}


def names_of(output, *options):
    return [column.name for column in Layout(JsonSchema(output), *options).columns]


def arrow_types(constraint):
    file = io.BytesIO()
    table_writer(".parquet", Layout(constraint))([], file)
    return {field.name: JSON if field.metadata else field.type for field in pa.parquet.read_schema(file)}


Day = TypeAliasType("Day", Quoted[date])


class Color(enum.Enum):
    RED = 1


class Tree(BaseModel):
    name: str
    children: list["Tree"]


@dataclasses.dataclass
class Point:
    x: float


class Pair(NamedTuple):
    low: int
    high: int


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        (int | None, pa.int64()),
        (int | float, pa.float64()),
        (bool, pa.bool_()),
        (Color, pa.int64()),
        (Literal["a", "b", None], pa.string()),
        (Decimal, DEFAULT_DECIMAL),
        (Annotated[Decimal | None, Field(max_digits=8, decimal_places=2)], pa.decimal128(8, 2)),
        (Annotated[Decimal, Field(decimal_places=0)], pa.decimal128(38, 0)),
        (Annotated[Decimal, Field(max_digits=5)], pa.decimal128(10, 5)),
        (Annotated[Decimal, Field(max_digits=60, decimal_places=2)], pa.decimal128(38, 2)),
        (Annotated[Decimal, AfterValidator(abs), Field(max_digits=5, decimal_places=2)], pa.decimal128(5, 2)),
        (date, pa.date32()),
        (time, pa.time64("us")),
        (datetime, pa.timestamp("us")),
        (pydantic.NaiveDatetime, pa.timestamp("us")),
        (pydantic.AwareDatetime, pa.timestamp("us", "UTC")),
        *[(kind, pa.string()) for kind in (timedelta, uuid.UUID, Path, bytes, date | str, Secret[int])],
        *[(kind, pa.string()) for kind in (pydantic.AnyUrl, pydantic.IPvAnyAddress, Quote)],
        *[(kind[int], pa.list_(pa.int64())) for kind in (list, set, Sequence, collections.deque)],
        (Pair, pa.list_(pa.int64())),
        (dict[int, date], pa.map_(pa.string(), pa.date32())),
        (list[Point], pa.list_(pa.struct({"x": pa.float64()}))),
        (Point | model_of(y=date), pa.struct({"x": pa.float64(), "y": pa.date32()})),
        (Tree, pa.struct({"name": pa.string(), "children": pa.string()})),
        (Quoted[Annotated[Decimal, Field(decimal_places=2)]] | None, pa.decimal128(38, 2)),
        (tuple[Day, Day], pa.list_(pa.date32())),
        (list[Quoted[date]], pa.list_(pa.date32())),
        (Quoted[pydantic.AwareDatetime], pa.timestamp("us", "UTC")),
        (Annotated[Quoted[int], PlainSerializer(lambda n: n.text, return_type=str)], pa.string()),
        (Annotated[Decimal, PlainSerializer(float, return_type=float)], pa.float64()),
        (Annotated[date, PlainSerializer(lambda day: day.year)], JSON),
        (Annotated[int, pydantic.WithJsonSchema(TEXT, mode="serialization")], pa.int64()),
        *[(kind, JSON) for kind in (Any, int | str, dict[str, Any], list[Any], tuple[int, str], model_of())],
    ],
)
def test_the_type_of_a_python_field(annotation, expected):
    assert arrow_types(JsonSchema(model_of(a=annotation)))["a"] == expected


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": ["integer", "null"]}, pa.int64()),
        ({"$ref": "#/$defs/day"}, pa.date32()),
        ({"allOf": [{"type": "number"}, INTEGER, {"minimum": 1}]}, pa.int64()),
        ({"oneOf": [DAY, {"type": "null"}]}, pa.date32()),
        ({"enum": [1, 2.5, None]}, pa.float64()),
        ({"const": True}, pa.bool_()),
        (DAY | {"enum": ["2024-03-04"]}, pa.date32()),
        (TEXT | {"format": "date-time"}, pa.timestamp("us", "UTC")),
        (TEXT | {"format": "time"}, pa.string()),
        (TEXT | {"format": "decimal"}, DEFAULT_DECIMAL),
        (TEXT | {"x-quote": "decimal"}, DEFAULT_DECIMAL),
        (TEXT | {"x-quote": "date-time"}, pa.timestamp("us")),
        ({"allOf": [TEXT, TEXT | {"x-quote": "integer"}]}, pa.int64()),
        ({"items": DAY}, pa.list_(pa.date32())),
        ({"type": "object", "additionalProperties": INTEGER}, pa.map_(pa.string(), pa.int64())),
        (
            {"allOf": [object_of(x=TEXT), object_of(x=DAY, y=TEXT)]},
            pa.struct({"x": pa.date32(), "y": pa.string()}),
        ),
        (
            object_of(x=TEXT) | {"if": {"required": ["x"]}, "then": object_of(y=DAY)},
            pa.struct({"x": pa.string(), "y": pa.date32()}),
        ),
        *[(schema, JSON) for schema in (True, {"$ref": "#"}, {"type": "object"}, {"enum": [1, "a"]})],
        (object_of(x=TEXT, X=TEXT), JSON),
        ({"type": 7, "properties": [], "$ref": "#/nowhere"}, JSON),
    ],
)
def test_the_type_of_a_raw_property(schema, expected):
    assert arrow_types(JsonSchema(object_of(a=schema) | {"$defs": {"day": DAY}}))["a"] == expected


def test_other_documents_and_openapi_s_nullable_are_followed():
    documents = {"urn:day": DAY | {"nullable": True}}
    constraint = JsonSchema(object_of(a={"$ref": "urn:day"}), documents=documents, dialect="openapi-3.0")
    assert arrow_types(constraint)["a"] == pa.date32()


def test_definitions_that_unfold_without_end_give_a_table():
    levels = {f"d{n}": object_of(**dict.fromkeys("abcd", {"$ref": f"#/$defs/d{n + 1}"})) for n in range(300)}  # noqa: RUF024
    schema = {"$ref": "#/$defs/d0", "$defs": levels | {"d300": INTEGER}}
    assert list(arrow_types(JsonSchema(schema))) == ["id", *"abcd", *OWN]


def test_other_outputs_than_objects():
    def reply(day: date):
        """Books a day."""

    assert arrow_types(structgen.Regex("[0-9]+"))["value"] == pa.string()
    assert arrow_types(JsonSchema(dict[str, int]))["value"] == pa.map_(pa.string(), pa.int64())
    assert arrow_types(structgen.Reasoning(model_of(a=date)))["a"] == pa.date32()
    call = pa.struct({"name": pa.string(), "arguments": pa.string()})
    assert arrow_types(structgen.Tools([reply]))["calls"] == pa.list_(call)


def test_the_columns_are_those_of_the_dump():
    class Line(BaseModel):
        net: int = Field(serialization_alias="Net")
        hidden: int = Field(exclude=True)
        stamp: SkipJsonSchema[int] = 0

        @pydantic.computed_field
        def gross(self) -> Decimal:
            return Decimal(self.net)

    assert names_of(Line) == ["id", "Net", "stamp", "gross", *OWN]


def test_the_order_of_all_columns():
    assert names_of(model_of(who=Quote | None, sum=Quoted[int], tags=list[Quote]), ["region"], True) == [
        *["id", "who", "who.start", "who.end", "who.page"],
        *["sum", "sum.text", "sum.start", "sum.end", "sum.page", "sum.ambiguous", "tags"],
        *[
            "error",
            "finish_reason",
            "forced",
            "rejected",
            "confidence.who",
            "confidence.sum",
            "confidence.tags",
        ],
        *["quotes", "conflicts", "settings", "overflow", "region"],
    ]
    assert names_of(Annotated[Quote, Field(pattern="a", max_length=5)], [], True)[:5] == [
        "id",
        "value",
        "value.start",
        "value.end",
        "value.page",
    ]


def test_names_that_clash():
    assert names_of(object_of(id=TEXT, a=TEXT))[:4] == ["id", "value.id", "value.a", "error"]
    kept = ["ID", "region", "kept.region", "Total", "total"]
    assert names_of(object_of(forced=TEXT, Settings=TEXT, Region=TEXT), kept) == [
        *["id", "forced", "Settings", "Region", "error", "finish_reason", "structgen.forced", "rejected"],
        *["conflicts", "structgen.settings", "overflow"],
        *["kept.ID", "kept.region", "kept.kept.region", "Total", "kept.total"],
    ]


Token = TypeAliasType("Token", SecretStr)


class Login(TypedDict):
    key: SecretBytes


@pydantic.dataclasses.dataclass
class Card:
    pin: Secret[int]
    memo: str = Field(exclude=True)


class Account(BaseModel):
    first: Token
    second: Token | None
    logins: dict[str, list[Login]]
    card: Card | int
    note: str = Field(exclude_if=lambda note: not note)
    parent: "Account | None"
    shown: Annotated[SecretStr | None, PlainSerializer(lambda secret: secret.get_secret_value())]
    also_shown: Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value)]
    never_asked: SkipJsonSchema[int] = Field(0, exclude=True)


def test_one_warning_names_each_lost_field_and_its_cure():
    with pytest.warns(UserWarning, match="will lack") as caught:
        warn_of_lost_values(structgen.Reasoning(Account))
    [warning] = caught
    lines = dict(line.split(maxsplit=1) for line in str(warning.message).splitlines()[1:])
    assert list(lines) == [
        "Account.first",
        "Account.second",
        "Login.key",
        "Card.pin",
        "Card.memo",
        "Account.note",
    ]
    assert "get_secret_value()" in lines["Card.pin"]
    assert lines["Card.memo"] == "has exclude=True, and is left out. To keep it, remove that."
    assert "exclude_if" in lines["Account.note"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("output", [Tree, Pair, model_of(type=Quoted[int], fields=Quote), object_of(a=TEXT)])
def test_no_warning_if_nothing_is_lost(output):
    warn_of_lost_values(JsonSchema(output))
