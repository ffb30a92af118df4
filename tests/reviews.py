"""Makes the files of an extraction without a model, for the tests of `structgen review`."""

import json
import re

from structgen.cli.main import main
from structgen.extraction import log_format
from structgen.extraction.writers import WRITERS


def record(row_id, value=None, **others):
    return log_format.with_defaults({"id": row_id, "value": value, "finish_reason": "stop", **others})


def quote(document, text, **others):
    start = document.index(text)
    return {"text": text, "start": start, "end": start + len(text), "page": None, **others}


def write_lines(path, values):
    path.write_text("".join(json.dumps(value) + "\n" for value in values), "utf-8")
    return path


def write_output(path, records):
    if path.suffix == ".jsonl":
        return write_lines(path, records)
    with path.open("wb") as file:
        WRITERS[path.suffix]()(lambda: records, file)
    return path


def review(out, source, *flags):
    """Runs the command, and returns its exit status."""
    return main(["review", str(out), "--input", str(source), *map(str, flags)])


def page_for(folder, rows, records, *flags, suffix=".jsonl"):
    out = write_output(folder / f"out{suffix}", records)
    assert review(out, write_lines(folder / "in.jsonl", rows), *flags) == 0
    return folder / "out.html"


def data_of(page):
    return json.loads(re.search('type="application/json">(.*?)</script>', page.read_text("utf-8"))[1])
