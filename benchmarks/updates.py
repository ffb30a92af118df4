"""Measures an update in which no row has changed, as the number of rows grows. It needs no model."""

import json
import tempfile
import time
from pathlib import Path

from structgen.cli.main import main as command
from structgen.extraction import to_file
from structgen.extraction.plan import Plan
from structgen.extraction.rows import Template

MODEL = "a model that is never loaded"
SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}, "count": {"type": "integer"}}}


def stand_in(tasks):
    for task in tasks:
        yield {"id": task.id, "value": {"name": task.source[:9], "count": 3}, "finish_reason": "stop"}


def seconds_to_update(folder, rows, suffix):
    source, schema, out = folder / f"{rows}.jsonl", folder / "schema.json", folder / f"out-{rows}{suffix}"
    schema.write_text(json.dumps(SCHEMA))
    source.write_text(
        "".join(json.dumps({"id": at, "text": f"Row {at}. " * 40}) + "\n" for at in range(rows))
    )
    to_file.run(stand_in, MODEL, source, Plan(SCHEMA, Template(None, "text"), {}), out, to_file.RunOptions())
    began = time.process_time()
    assert (
        command(["extract", str(source), f"--schema={schema}", f"--out={out}", "--model", MODEL, "--update"])
        == 0
    )
    return time.process_time() - began


def main():
    with tempfile.TemporaryDirectory() as folder:
        for suffix in (".jsonl", ".csv", ".parquet"):
            few, many = (seconds_to_update(Path(folder), rows, suffix) for rows in (10_000, 100_000))
            print(f"{suffix}: 10,000 rows {few:.1f} s, 100,000 rows {many:.1f} s, ratio {many / few:.1f}")


if __name__ == "__main__":
    main()
