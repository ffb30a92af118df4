"""`Quote` and `Quoted` inside Python types."""

import copy
import dataclasses
import pickle
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Generic, NamedTuple, TypeVar

import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, Field
from support import dumps
from typing_extensions import TypedDict

import structgen
from structgen import JsonSchema, Quote, Quoted
from structgen.compilers.sourcing import dumped_with_places

T = TypeVar("T")
SOURCE = "Ann Lee met Bob\n  Ray on March 4, 2024 at 9:30. Ann paid $1,200.50 for 3 days, less (180.00)."


def parsed(annotation, data, source=SOURCE):
    return structgen.parse(JsonSchema(annotation, source=source), dumps(data))


def allows(annotation, data):
    return bool(structgen.check(JsonSchema(annotation, source=SOURCE), dumps(data)))


class Person(BaseModel, frozen=True):
    name: Quote = Field(serialization_alias="who")


@dataclasses.dataclass
class Plain:
    name: Quote


class Keyed(TypedDict):
    name: Quote


class Pair(NamedTuple):
    name: Quote


class Checked(BaseModel):
    name: Quote | None = Field(pattern="^B", max_length=9)


class Outer(BaseModel):
    inner: Checked


NAME = "Bob\n  Ray"


@pytest.mark.parametrize(
    ("annotation", "data", "take", "pointer"),
    [
        (Quote, "Bob Ray", lambda value: value, ""),
        (Quote | None, "Bob Ray", lambda value: value, ""),
        (Quote | str, "Bob Ray", lambda value: value, ""),
        (Annotated[Quote, Field(min_length=2, max_length=9)], "Bob Ray", lambda value: value, ""),
        (Annotated[Quote, Field(pattern="^B")], NAME, lambda value: value, ""),
        (Outer, {"inner": {"name": NAME}}, lambda value: value.inner.name, "/inner/name"),
        (list[Quote], ["Bob Ray"], lambda value: value[0], "/0"),
        (tuple[int, Quote], [1, "Bob Ray"], lambda value: value[1], "/1"),
        (set[Person], [{"name": "Bob Ray"}], lambda value: value.pop().name, "/0/who"),
        (dict[int, Quote], {"1": "Bob Ray"}, lambda value: value[1], "/1"),
        (dict[Quote, int], {"Bob Ray": 1}, lambda value: next(iter(value)), None),
        (Plain, {"name": "Bob Ray"}, lambda value: value.name, "/name"),
        (Keyed, {"name": "Bob Ray"}, lambda value: value["name"], "/name"),
        (Pair, ["Bob Ray"], lambda value: value.name, "/0"),
        (pydantic.RootModel[Quote], "Bob Ray", lambda value: value.root, ""),
    ],
)
def test_a_quote_has_the_source_s_text_and_offsets_in_any_type(annotation, data, take, pointer):
    value = parsed(annotation, data)
    _, places = dumped_with_places(JsonSchema(annotation, source=SOURCE), value, "")
    assert places == (
        {} if pointer is None else {pointer: {"text": NAME, "start": 12, "end": 21, "page": None}}
    )
    quote = take(value)
    assert (type(quote), quote, quote.start, quote.end) == (Quote, NAME, 12, 21)


def test_a_bound_holds_for_the_source_s_text_and_not_only_for_what_is_written():
    assert not allows(Annotated[Quote, Field(max_length=8)], "Bob Ray")
    assert not allows(Annotated[Quote, Field(pattern="^Bob( Ray)?$")], "Bob Ray")
    assert parsed(Annotated[Quote, Field(max_length=4)], "a b", "a   b, a  b").start == 7


def test_repeats_name_successive_occurrences_at_word_boundaries():
    quotes = parsed(list[Quote], ["Ann"] * 3, "Anne, Ann and Ann")
    assert [quote.start for quote in quotes] == [6, 14, 6]


def test_repeats_keep_their_order_when_a_union_tries_several_models():
    class Aged(BaseModel):
        name: Quote
        age: int

    people = parsed(list[Aged | Person], [{"name": "Bob"}, {"name": "Bob", "age": 3}], "Bob or Bob")
    assert [person.name.start for person in people] == [0, 7]


def test_a_model_s_settings_bound_a_quote_and_do_not_change_it():
    class Short(BaseModel, str_max_length=3, str_to_lower=True):
        name: Quote

    assert (parsed(Short, {"name": "Ann"}).name, allows(Short, {"name": "Ann Lee"})) == ("Ann", False)


def test_a_generic_model_takes_the_type_of_its_quoted_value():
    class Box(BaseModel, Generic[T]):
        item: Quoted[T]

    assert parsed(Box[int], {"item": "3"}).item.value == 3
    assert Box[int](item=Quoted[int](5, "5")).item == Quoted(5, "5")


def test_a_time_without_a_zone_is_no_aware_datetime():
    assert parsed(Quoted[pydantic.AwareDatetime] | None, None) is None
    assert not allows(Quoted[pydantic.AwareDatetime] | None, "March 4, 2024 at 9:30")


def test_a_bound_that_pydantic_cannot_check_on_a_quoted_names_its_place():
    with pytest.raises(structgen.UnsupportedError, match="outside of Quoted"):
        allows(Annotated[Quoted[Decimal], Field(decimal_places=1)], "3")
    assert not allows(Quoted[Annotated[Decimal, Field(max_digits=4)]], "1,200.50")


def test_a_string_that_is_not_in_the_source_goes_to_the_union_s_other_type():
    assert type(parsed(Quote | str, "Zoe")) is str


def test_a_validator_sees_the_offsets_and_the_user_s_context():
    def check(quote, info):
        return (quote.start, info.context)

    constraint = JsonSchema(Annotated[Quote, AfterValidator(check)], source=SOURCE)
    assert constraint._parse('"Lee"', "mine") == (4, "mine")


def test_other_numbers_keep_their_digits_beside_a_quote():
    constraint = JsonSchema(tuple[Quote, Decimal, float], source=SOURCE)
    assert structgen.parse(constraint, '["Ann", 0.10000000000000000001, 1e2]')[1:] == (
        Decimal("0.10000000000000000001"),
        100,
    )


@pytest.mark.parametrize(
    ("own_type", "written", "value", "text"),
    [
        (int, "3", 3, "3"),
        (float, "1,200.50", 1200.5, "1,200.50"),
        (Decimal, "180.00", Decimal("-180.00"), "(180.00)"),
        (date, "March 4, 2024", date(2024, 3, 4), "March 4, 2024"),
        (datetime, "March 4, 2024 at 9:30", datetime(2024, 3, 4, 9, 30), "March 4, 2024 at 9:30"),
    ],
)
def test_a_quoted_value_is_converted(own_type, written, value, text):
    quoted = parsed(Quoted[own_type], written)
    assert (quoted.value, type(quoted.value), quoted.text, quoted.ambiguous) == (value, own_type, text, False)
    assert SOURCE[quoted.start : quoted.end] == text
    adapter = pydantic.TypeAdapter(Quoted[own_type])
    assert adapter.validate_json(adapter.dump_json(quoted)) == quoted == pickle.loads(pickle.dumps(quoted))


def test_only_spans_that_read_as_the_type_are_allowed():
    assert not any(allows(Quoted[Decimal], data) for data in ("Ann", "1200.50", "200.50", "1,200", 3))
    assert not allows(Quoted[int], "1,200.50")
    assert not allows(Quoted[date], "2024-03-04")


@pytest.mark.parametrize(
    "annotation",
    [Quoted[Annotated[Decimal, Field(gt=10)]], Annotated[Quoted[Decimal], Field(gt=Decimal(10))]],
)
def test_bounds_apply_to_the_converted_value(annotation):
    assert [text for text in ("3", "180.00", "$1,200.50") if allows(annotation, text)] == ["$1,200.50"]
    assert parsed(annotation, "$1,200.50").value == Decimal("1200.50")


def test_a_source_with_no_such_span_gives_null_or_an_error():
    class Dated(BaseModel):
        day: Quoted[date]

    assert parsed(Quoted[date] | None, None, "no day") is None
    with pytest.raises(structgen.UnsatisfiableError, match="nothing to quote for #/properties/day"):
        parsed(Dated, {"day": "x"}, "no day")


@pytest.mark.parametrize("annotation", [Quoted, Quoted[str], Quoted[bool]])
def test_other_types_are_refused(annotation):
    with pytest.raises(structgen.ConstraintError, match="Quoted takes int, float"):
        JsonSchema(annotation)


def test_quotes_can_be_made_and_kept_without_a_source():
    class Bill(BaseModel):
        who: Quote
        total: Quoted[Decimal]

    bill = Bill(who="Ann", total="$1,200.50")
    assert (bill.who.start, bill.total) == (None, Quoted(Decimal("1200.50"), "$1,200.50"))
    assert Bill(who="Ann", total=5).total.value == 5
    with pytest.raises(pydantic.ValidationError, match="does not read as one decimal"):
        Bill(who="Ann", total="5 or 6")
    quote = parsed(Quote, "Lee")
    for kept in (copy.deepcopy(quote), pickle.loads(pickle.dumps(quote)), Bill(who=quote, total=5).who):
        assert (kept, kept.start, kept.end) == ("Lee", 4, 7)
