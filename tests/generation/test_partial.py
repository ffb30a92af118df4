"""Partial values, against Pydantic's own parser of partial JSON."""

import datetime
import itertools
import json
import random
import re
import sys
from typing import Annotated, Any, Literal

import pydantic
import pydantic_core
import pytest
from generators import seeds
from typing_extensions import TypeAliasType

from structgen.generation.partial import PartialValues


def partial_values(annotation, pieces):
    reader = PartialValues(annotation)
    return [value for piece in pieces for value in reader.read(piece)]


def random_value(rng, depth=0):
    def text():
        return "".join(rng.choices('ab"\\/\n,:{]é😀 1', k=rng.randint(0, 5)))

    kind = rng.randrange(5 if depth < 3 else 3) if depth else rng.randint(3, 4)
    if kind == 3:
        return [random_value(rng, depth + 1) for _ in range(rng.randint(0, 4))]
    if kind == 4:
        return {text(): random_value(rng, depth + 1) for _ in range(rng.randint(0, 4))}
    return [text(), rng.choice([0, -12, 1.5e-9, 340]), rng.choice([True, False, None])][kind]


@pytest.mark.parametrize("seed", seeds(40))
def test_each_value_is_that_of_the_text_so_far(seed):
    rng = random.Random(seed)
    value = random_value(rng)
    text = json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1]))
    cuts = sorted({0, len(text), *rng.choices(range(len(text)), k=len(text))})
    reader, shown = PartialValues(Any), []
    for start, end in itertools.pairwise(cuts):
        shown += reader.read(text[start:end])
        # Pydantic guesses at a number that is open, and drops a string that ends in half an escape.
        if not re.search(r"([0-9.e-]|\\|\\u[0-9a-f]{0,4})$", text[:end]):
            assert shown[-1] == pydantic_core.from_json(text[:end], allow_partial="trailing-strings")
    assert shown[-1] == value and all(repr(a) != repr(b) for a, b in itertools.pairwise(shown))


class Person(pydantic.BaseModel):
    name: str
    birth_year: int


def test_every_start_of_a_text_has_a_partial_value_of_the_right_types():
    class Team(pydantic.BaseModel):
        founded: datetime.date = pydantic.Field(alias="Founded")
        members: list[Person | None]

    text = json.dumps({"Founded": "1843-09-01", "members": [None, {"name": 'A "1" é 2', "birth_year": 1815}]})
    values = partial_values(Team, text)
    assert values[-1] == Team.model_validate_json(text)
    assert {value.founded for value in values} == {None, datetime.date(1843, 9, 1)}
    people = [person for value in values for person in value.members or () if person]
    assert {person.birth_year for person in people} == {None, 1815}
    assert 'A "1" é 2' in {person.name for person in people if person.birth_year is None}


def test_a_union_s_member_is_known_once_a_key_tells():
    class Pet(pydantic.BaseModel):
        name: str
        kind: Literal["cat", "cattle"]

    values = partial_values(pydantic.RootModel[Person | Pet], '{"name": "Bo", "kind": "cattle"}')
    assert [value.root for value in values][-3:] == [
        {"name": "Bo"},
        Pet.model_construct(name="Bo", kind=None),
        Pet(name="Bo", kind="cattle"),
    ]


@pytest.mark.parametrize("key", ["cls", "self", "_fields_set", "root"])
def test_a_field_may_have_the_name_of_an_argument(key):
    name = key.lstrip("_")
    model = pydantic.create_model("Mail", **{name: (str, pydantic.Field(alias=key))})
    assert [getattr(value, name) for value in partial_values(model, f'{{"{key}": "ab"}}')] == [
        None,
        "",
        "a",
        "ab",
    ]


def test_no_code_of_the_user_s_sees_a_partial_value():
    def forbidden(value, other=None):
        pytest.fail("the user's code ran")

    class Strict(pydantic.BaseModel):
        code: Annotated[str, pydantic.AfterValidator(forbidden)]
        alias: TypeAliasType("Alias", Annotated[str, pydantic.BeforeValidator(forbidden)])
        _note: str = "kept"
        _seen: list = pydantic.PrivateAttr(default_factory=list)
        model_post_init = __eq__ = forbidden
        check = pydantic.model_validator(mode="after")(lambda self: forbidden(self))

    values = partial_values(list[Strict], '[{"code": "ab", "alias": "cd"}, {"code": "e')
    assert [(item.code, item.alias, item._note) for item in values[-1]] == [
        ("ab", "cd", "kept"),
        ("e", None, "kept"),
    ]
    assert values[-1][0]._seen == []


def test_ten_times_the_text_takes_ten_times_the_calls():
    def calls_for(count):
        text, calls = json.dumps([{"name": "Ada", "birth_year": 1815}] * count), itertools.count()
        sys.setprofile(lambda *_: next(calls))
        try:
            partial_values(list[Person], re.findall("...?", text))
        finally:
            sys.setprofile(None)
        return next(calls)

    calls_for(1)
    assert calls_for(200) < 11 * calls_for(20)
