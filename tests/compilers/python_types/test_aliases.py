"""A field is written where Pydantic reads it."""

import json
import random
from typing import Annotated, Literal

import pydantic
import pytest
from generators import seeds
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field
from support import judge, tokens_needed, validator, walk, wordy_vocabulary

import structgen
from structgen import JsonSchema


def at(*path, **options):
    return Field(validation_alias=AliasPath(*path), **options)


class Weather(BaseModel):
    model_config = ConfigDict(extra="forbid")
    city: str
    degrees: int = at("now", "degrees")
    wind: int = at("now", "wind", default=0)
    alert: str = at("alerts", 0, "text", default="")


class Route(BaseModel):
    second: int = at("stops", 1)
    last: int = at("stops", -1, ge=0)


class Person(BaseModel):
    model_config = ConfigDict(extra="forbid")
    first: str = Field(validation_alias=AliasChoices("given", "first_name", AliasPath("names", 0)))
    age: int = Field(0, validation_alias=AliasChoices(AliasPath("facts", "age"), "years"))
    ok: bool


class Whole(BaseModel):
    raw: dict[str, int]
    total: int = at("raw", "total", gt=0, default=1)


class ByName(BaseModel):
    model_config = ConfigDict(populate_by_name=True, extra="allow")
    user_id: int = Field(alias="userId")


class Swapped(BaseModel):
    model_config = ConfigDict(populate_by_name=True)
    a: int = Field(alias="b")
    b: str = Field(alias="a")


class Overridden(BaseModel):
    model_config = ConfigDict(json_schema_mode_override="serialization")
    size: int = Field(validation_alias="in", serialization_alias="out")


class Cat(BaseModel):
    model_config = ConfigDict(populate_by_name=True)
    kind: Literal["cat"] = Field("cat", alias="Kind")


class Dog(Cat):
    kind: Literal["dog"] = Field("dog", alias="Kind")


Wide = pydantic.create_model(
    "Wide",
    __config__=ConfigDict(populate_by_name=True),
    **{f"f{number}": (int, Field(alias=f"F{number}")) for number in range(40)},
)
PET = Annotated[Cat | Dog, Field(discriminator="kind")]

# Each type has values that must be allowed, and values that must not.
CASES = [
    (
        Weather,
        [
            {"city": "a", "now": {"degrees": 4}},
            {"city": "", "now": {"degrees": 4, "wind": 2}, "alerts": [{"text": "x"}]},
        ],
        [
            {"city": "a", "degrees": 4},
            {"city": "a", "now": {}},
            {"city": "a", "now": {"degrees": 4}, "alerts": []},
        ],
    ),
    (Route, [{"stops": [1, 2]}, {"stops": [1, 2, 3, 4]}], [{"stops": [1]}, {"stops": [1, 2, -3]}]),
    (
        Person,
        [
            {"given": "a", "ok": True},
            {"first_name": "a", "years": 3, "ok": True},
            {"names": ["a"], "facts": {"age": 3}, "ok": True},
        ],
        [{"ok": True}, {"first": "a", "ok": True}, {"given": "a", "first_name": "b", "ok": True}],
    ),
    (Whole, [{"raw": {}}, {"raw": {"total": 2, "b": -1}}], [{"raw": {"total": 0}}]),
    (ByName, [{"userId": 1}, {"user_id": 1, "more": 2}], [{}, {"user_id": "a"}, {"userId": 1, "user_id": 2}]),
    (Swapped, [{"b": 1, "a": "x"}], [{"a": 1, "b": "x"}]),
    (Overridden, [{"in": 1}], [{"out": 1}]),
    (PET, [{"Kind": "dog"}, {"kind": "cat"}], [{}]),
    (Wide, [{f"{letter}{number}": 1 for number in range(40)} for letter in "Ff"], [{"F0": 1}]),
]
if "validate_by_alias" in ConfigDict.__annotations__:

    class NameOnly(BaseModel):
        model_config = ConfigDict(validate_by_alias=False, validate_by_name=True)
        size: int = at("a", "b")

    CASES.append((NameOnly, [{"size": 1}], [{"a": {"b": 1}}]))

every_case = pytest.mark.parametrize(
    ("output", "good", "bad"), CASES, ids=[str(case[0])[-12:] for case in CASES]
)


@every_case
def test_a_field_is_allowed_in_one_of_its_places(output, good, bad):
    for text in map(json.dumps, good):
        assert structgen.parse(output, text) == pydantic.TypeAdapter(output).validate_json(text)
    assert not any(map(judge(output), map(json.dumps, bad)))


@every_case
def test_every_output_validates_and_no_value_is_dropped(output, good, bad):
    guide, adapter = structgen.compile(output, wordy_vocabulary()), pydantic.TypeAdapter(output)
    for seed in seeds(10):
        text = walk(guide, random.Random(seed), tokens_needed(guide) + 40)
        value = adapter.validate_json(text)
        assert len(value.model_fields_set) >= len(json.loads(text)), text


@every_case
def test_the_schema_that_a_model_is_shown_fits_the_mask(output, good, bad):
    assert validator(JsonSchema(output)._described()).is_valid(good[0])


def test_a_nested_field_is_shown_where_it_is_written_and_dumped_by_its_name():
    constraint, text = JsonSchema(Weather), '{"city": "Oslo", "now": {"degrees": 4}}'
    shown = constraint._described()
    assert list(shown["properties"]) == ["city", "now", "alerts"]
    assert shown["properties"]["now"]["required"] == ["degrees"]
    assert constraint._dumped(constraint._parse(text), text) == {
        "city": "Oslo",
        "degrees": 4,
        "wind": 0,
        "alert": "",
    }
