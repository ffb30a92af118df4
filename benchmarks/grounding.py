"""How often values are right with quotes and without, and what splitting a long text costs.

DATA is a folder with questions.en.jsonl, questions.zh.jsonl and diseases.jsonl. A set's last three rows are
its examples, and are scored on no side.
"""

import argparse
import collections
import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import invoices
from pydantic import create_model

import structgen
from structgen import Quote, Quoted
from structgen.extraction.overlap_scores import f1_by_field

EXAMPLES = 3
JOINED_ABSTRACTS = 40
_QUESTION = "{text}\n\nQuestion: {question}"
_DISEASES = "List the diseases that this abstract names, as JSON:"
# Each set has its instruction, its budget, and its fields for a given type of string.
SETS = {
    "questions.en": (_QUESTION, 48, lambda string: {"answer": string}),
    "questions.zh": (_QUESTION, 96, lambda string: {"answer": string}),
    "diseases": (_DISEASES, 96, lambda string: {"diseases": set[string]}),
}
SIDES = ("plain", "quote", "examples")


def read_rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def run(model, rows, fields, log, **options):
    """The records of the rows. Each is also written to the log, so that the answers can be read."""
    output = create_model("Answer", **{name: (annotation, ...) for name, annotation in fields.items()})
    records = []
    for record in structgen.extract(model, rows, output, **options):
        records.append(record)
        if log:
            print(json.dumps(record.to_dict(), ensure_ascii=False), file=log, flush=True)
    return records


def run_set(model, name, side, rows, examples, log, **options):
    instruction, max_tokens, fields = SETS[name]
    pairs = [(row, row["expected"]) for row in examples] if side == "examples" else None
    fields = fields(str if side == "plain" else Quote)
    return run(
        model, rows, fields, log, instruction=instruction, max_tokens=max_tokens, examples=pairs, **options
    )


def f1_of(values, expected):
    return 100 * next(iter(f1_by_field([value or {} for value in values], expected).values()))


def figures(rows, records):
    values = [record.to_dict()["value"] for record in records]
    strings = [
        (text, row["text"])
        for value, row in zip(values, rows, strict=True)
        for field in (value or {}).values()
        for text in (field if isinstance(field, list) else [field])
    ]
    placed = [
        row["text"][place["start"] : place["end"]] == place["text"]
        for record, row in zip(records, rows, strict=True)
        for place in record.quotes.values()
    ]
    copied = sum(bool(text) and text in source for text, source in strings)
    return (
        f"F1 {f1_of(values, [row['expected'] for row in rows]):.1f} on {len(rows)} rows; "
        f"{copied} of {len(strings)} strings are in the source, "
        f"{sum(placed)} of {len(placed)} quotes at their offsets; {values.count(None)} errors"
    )


def compare_joined(model, rows, log, sizes):
    """The same abstracts one by one and as one document. Both are scored as one set of names."""
    expected = [{"diseases": [name for row in rows for name in row["expected"]["diseases"]]}]

    def f1(records):
        names = [name for record in records if record.value for name in record.value.diseases]
        return f1_of([{"diseases": names}], expected)

    print(f"one by one: F1 {f1(run_set(model, 'diseases', 'quote', rows, [], log)):.1f}", flush=True)
    document = "\n\n".join(row["text"] for row in rows)
    for size in sizes:
        records = run_set(model, "diseases", "quote", [document], [], log, chunk_tokens=size or None)
        print(f"joined, chunk_tokens={size or None}: F1 {f1(records):.1f}", flush=True)


def compare_invoices(model, rows, examples, log, sides):
    for side in sides:
        fields = {"invoice_date": date, "total": Decimal}
        fields = fields if side == "plain" else {name: Quoted[own] for name, own in fields.items()}
        counts = collections.Counter()
        pairs = [(row, row["expected"]) for row in examples] if side == "examples" else None
        records = run(model, rows, fields, log, max_tokens=64, examples=pairs)
        for row, record in zip(rows, records, strict=True):
            for name, wanted in row["expected"].items():
                found = getattr(record.value, name, None)
                is_right = getattr(found, "value", found) == wanted
                counts[name] += is_right
                counts[f"{name} in {row['locale']}"] += is_right
                counts["marked ambiguous"] += getattr(found, "ambiguous", False)
        print(f"invoices, {side}, right of {len(rows)}: {dict(sorted(counts.items()))}", flush=True)


def main():
    parts = [*SETS, "joined", "invoices"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES)
    parser.add_argument("--limit", type=int, help="use only the first rows of each set")
    parser.add_argument("--chunk-tokens", nargs="+", type=int, default=[0], help="0 is the default size")
    parser.add_argument("--seed", type=int, default=1, help="of the invoices")
    parser.add_argument("--log", type=argparse.FileType("w", encoding="utf-8"), help="for the records")
    arguments = parser.parse_args()
    model, log = structgen.load(arguments.model), arguments.log

    for part in arguments.parts:
        if part == "invoices":
            rows = invoices.rows((arguments.limit or 100) + EXAMPLES, arguments.seed)
            compare_invoices(model, rows[:-EXAMPLES], rows[-EXAMPLES:], log, arguments.sides)
        elif part == "joined":
            rows = read_rows(arguments.data / "diseases.jsonl")[:JOINED_ABSTRACTS]
            compare_joined(model, rows, log, arguments.chunk_tokens)
        else:
            rows = read_rows(arguments.data / f"{part}.jsonl")
            rows, examples = rows[:-EXAMPLES][: arguments.limit], rows[-EXAMPLES:]
            for side in arguments.sides:
                records = run_set(model, part, side, rows, examples, log)
                print(f"{part}, {side}: {figures(rows, records)}", flush=True)


if __name__ == "__main__":
    main()
