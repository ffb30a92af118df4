"""A log resumes for the type that it was begun with, even if that type's mask has changed since.

Release 0.1.0 wrote the files in `format_1`, by calling `extract` below.
"""

import datetime
import json
import shutil
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import pydantic
import pytest
from pydantic import Field

import structgen
from structgen.compilers.python_types.generator import Generator
from structgen.extraction import to_file
from structgen.extraction.format_1_tables import Restorer
from structgen.extraction.plan import Plan, for_extraction
from structgen.extraction.rows import Template
from structgen.extraction.run_files import digest
from structgen.extraction.run_settings import schema_digests

# `Order` has a secret and an excluded field on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Order(pydantic.BaseModel):
    page: pydantic.HttpUrl
    due: datetime.time
    price: Decimal = Field(ge=0, serialization_alias="cost")
    token: pydantic.SecretStr = Field(min_length=12)
    state: Literal["open", "paid"]
    count: int = None
    note: str = Field("", exclude=True)


def changed(**fields):
    return pydantic.create_model("Order", __base__=Order, **fields)


ORDER = (
    '{"page": "https://a.org/", "due": "09:30:00", "price": 2.5, "token": "abcdefghijkl", "state": "paid"}'
)
PRODUCT = Literal["lamp", "chair"]


def extract(output, out, count, answer=ORDER, **options):
    """Runs `count` rows, with a stand-in for a model that always gives one answer and fails on row 2."""

    def work(tasks):
        for task in tasks:
            constraint = for_extraction(output)
            value = None if task.id == 2 else constraint._dumped(constraint._parse(answer), answer)
            error, reason = ("too long", None) if task.id == 2 else (None, "stop")
            yield structgen.Record(task.id, value, error, reason, value).to_dict()

    rows = [f"row {number}" for number in range(count)]
    plan = Plan(output, Template(None, "text"), {})
    return to_file.run(work, "a model", rows, plan, out, to_file.RunOptions(**options))


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "logs"))


def test_a_released_log_resumes_although_the_mask_of_its_type_has_changed(folder):
    out = folder / "orders.jsonl"
    before = out.read_text()
    stored = json.loads((folder / "orders.jsonl.structgen").read_text().splitlines()[0])
    _, format_1 = schema_digests(for_extraction(Order))
    assert stored["version"] == 1 and stored["settings"]["schema"] != format_1.digest
    assert [extract(Order, out, count).rows for count in (3, 4)] == [3, 4]
    assert out.read_text().startswith(before) and len(out.read_text().splitlines()) == 4


@pytest.mark.parametrize("name", ["orders.csv", "orders.parquet"])
def test_a_released_table_is_known_to_be_finished(folder, name):
    if name.endswith(".parquet"):
        pytest.importorskip("pyarrow", reason="reading a Parquet table needs pyarrow")
    before = (folder / name).read_bytes()
    assert extract(Order, folder / name, 2) == structgen.Summary(rows=2, errors=1)
    for other in (changed(size=(int, 0)), list[pydantic.HttpUrl]):
        with pytest.raises(structgen.UsageError, match="another schema"):
            extract(other, folder / name, 2)
    assert (folder / name).read_bytes() == before


@pytest.mark.parametrize(
    "other",
    [
        changed(size=(int, 0)),
        changed(due=(int, ...)),
        changed(state=(Literal["open", "sent"], ...)),
        changed(price=(Decimal, ...)),
        list[pydantic.HttpUrl],
        {"type": "object"},
        structgen.Regex(".*"),
    ],
    ids=["a new field", "another kind", "other choices", "another key", "a list", "a schema", "a regex"],
)
def test_a_released_log_is_refused_for_another_output(folder, other):
    before = (folder / "orders.jsonl").read_bytes()
    with pytest.raises(structgen.UsageError, match="another schema"):
        extract(other, folder / "orders.jsonl", 3)
    assert (folder / "orders.jsonl").read_bytes() == before


def test_a_released_log_of_a_type_with_the_same_mask_needs_the_same_digest(folder):
    with pytest.raises(structgen.UsageError, match="another schema"):
        extract(Literal["lamp", "chair", "desk"], folder / "products.jsonl", 3, '"lamp"')
    assert extract(PRODUCT, folder / "products.jsonl", 3, '"lamp"').rows == 3


def visit(page: pydantic.HttpUrl):
    """A tool."""


@pytest.mark.parametrize(
    "make", [lambda: Order, lambda: structgen.Reasoning(Order), lambda: structgen.Tools([visit])]
)
def test_a_new_log_s_digest_does_not_follow_the_mask(make, monkeypatch):
    current, format_1 = schema_digests(for_extraction(make()))
    monkeypatch.setattr(Generator, "url_schema", lambda self, schema: {"type": "string"})
    later, later_format_1 = schema_digests(for_extraction(make()))
    assert later == current and later_format_1.digest != format_1.digest


@pytest.mark.parametrize(
    "other",
    [
        changed(due=(Annotated[datetime.time, Field(lt=datetime.time(17))], ...)),
        changed(state=(Literal["open", "paid", "sent"], ...)),
        structgen.JsonSchema(changed(), whitespace="compact"),
    ],
    ids=["a bound", "more choices", "other whitespace"],
)
def test_a_new_log_is_refused_for_a_type_that_its_rows_would_fit(tmp_path, other):
    assert [extract(changed(), tmp_path / "a.jsonl", count).rows for count in (1, 2)] == [1, 2]
    with pytest.raises(structgen.UsageError, match="another schema"):
        extract(other, tmp_path / "a.jsonl", 3)


@pytest.mark.parametrize("name", ["orders.jsonl", "orders.csv", "orders.parquet"])
def test_a_released_output_is_updated_without_doing_its_rows_again(folder, name):
    updated = extract(Order, folder / name, 4, update=True)
    assert (updated.rows, updated.errors, updated.generated) == (4, 1, 2)
    extract(Order, folder / f"fresh-{name}", 4)
    assert (folder / name).read_bytes() == (folder / f"fresh-{name}").read_bytes()
    assert extract(Order, folder / name, 4, update=True).generated == 0
    with pytest.raises(structgen.UsageError, match="another schema"):
        extract(changed(size=(int, 0)), folder / name, 4, update=True)


def test_the_records_of_a_released_table_are_restored_from_cells_that_say_less(tmp_path):
    values = [{"a": "12", "b": None, "=c": "=x"}, {"a": 12, "=c": ""}, {"a": "", "b": [1], "=c": "null"}]
    (tmp_path / "a.csv").write_text(
        "id,a,b,'=c,error,finish_reason\n7,12,,'=x,,stop\n7,12,,,,stop\n7,,[1],null,,stop\n7,z,,,,stop\n"
    )
    records = [
        {"id": own, "value": value, "error": None, "finish_reason": "stop"}
        for own, value in zip([7, "7", 7], values, strict=True)
    ]
    restorer = Restorer(tmp_path / "a.csv")
    assert [restorer.record(number, digest(record)) for number, record in enumerate([*records, {}])] == [
        *records,
        None,
    ]
