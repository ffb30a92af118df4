"""Makes the files of an extraction without a model, for the tests of `structgen review`."""

import json
import re

import structgen
from structgen.cli.main import main
from structgen.extraction import log_format
from structgen.extraction.layout import Layout
from structgen.extraction.writers import table_writer


def record(row_id, value=None, **others):
    return log_format.with_defaults({"id": row_id, "value": value, "finish_reason": "stop", **others})


def quote(document, text, **others):
    start = document.index(text)
    return {"text": text, "start": start, "end": start + len(text), "page": None, **others}


def write_lines(path, values):
    path.write_text("".join(json.dumps(value) + "\n" for value in values), "utf-8")
    return path


def schema_of(value, quotes, pointer=""):
    """A schema that describes this value, with a quote at each pointer of `quotes`."""
    if pointer in quotes:
        return {"type": "string", "x-quote": quotes[pointer].get("type", True)}
    if isinstance(value, dict):
        parts = {key: schema_of(part, quotes, f"{pointer}/{key}") for key, part in value.items()}
        return {"type": "object", "properties": parts}
    if isinstance(value, list):
        return {"type": "array", "items": schema_of(value[0], quotes, f"{pointer}/0")}
    return {"const": value}


def write_table(path, output, records, kept=(), has_confidence=False):
    """Writes records as a run for this `output` would."""
    layout = Layout(structgen.JsonSchema(output), kept, has_confidence)
    with path.open("wb") as file:
        table_writer(path.suffix, layout)(records, file)
    return path


def write_output(path, records):
    """Writes records in any format. A table gets the columns that suit the first of them."""
    if path.suffix == ".jsonl":
        return write_lines(path, records)
    first = records[0]
    schema = schema_of(first["value"], first["quotes"])
    return write_table(path, schema, records, list(first["kept"]), bool(first["confidence"]))


def review(out, source, *flags):
    """Runs the command, and returns its exit status."""
    return main(["review", str(out), "--input", str(source), *map(str, flags)])


def page_for(folder, rows, records, *flags, suffix=".jsonl"):
    out = write_output(folder / f"out{suffix}", records)
    assert review(out, write_lines(folder / "in.jsonl", rows), *flags) == 0
    return folder / "out.html"


def data_of(page):
    return json.loads(re.search('type="application/json">(.*?)</script>', page.read_text("utf-8"))[1])
