"""How often the values are right, with and without repair, beside transformers' `generate` with XGrammar.

DATA is a folder with traps.jsonl, restaurants.jsonl, restaurant.schema.json and abstracts.jsonl. Every side
gets the prompt tokens and the whitespace of `extract`.
"""

import argparse
import collections
import json
from pathlib import Path

import generate_peers
import made_up
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import structgen
from structgen.extraction import scores
from structgen.extraction.plan import Plan
from structgen.extraction.rows import Template

BATCH_SIZE = 8
SUMMARY_SCHEMA = Path(__file__).parents[1] / "examples/data/summary.schema.json"
# Each side of ours has its options for `JsonSchema`, and those for `extract`.
SIDES = {
    "structgen": ({}, {}),
    "no-repair": ({}, {"repair": False}),
    "full-schema": ({}, {"show_schema": True}),
    "any-order": ({"key_order": "any"}, {}),
    "xgrammar": ({}, {}),
}


def read_rows(path, schema_path=None):
    shared = {"schema": json.loads(schema_path.read_bytes())} if schema_path else {}
    return [json.loads(line) | shared for line in path.read_bytes().splitlines()]


# Each set gives its rows, its budget and its instruction.
SETS = {
    "traps": lambda data: (read_rows(data / "traps.jsonl"), 32, None),
    "restaurants": lambda data: (
        read_rows(data / "restaurants.jsonl", data / "restaurant.schema.json"),
        128,
        None,
    ),
    "abstracts": lambda data: (
        read_rows(data / "abstracts.jsonl", SUMMARY_SCHEMA),
        64,
        "Summarize this abstract as JSON:",
    ),
    "made-up": lambda data: (list(made_up.rows(60, seed=1)), 128, None),
    "optional-keys": lambda data: (list(made_up.rows(60, seed=1, nullable=False)), 128, None),
}


def results_of(side, model, weights, tokenizer, rows, max_tokens, instruction):
    """A value, its confidences and its forced pointers for each of these rows, which share a schema."""
    schema_options, options = SIDES[side]
    output = structgen.JsonSchema(rows[0]["schema"], whitespace="spaced", **schema_options)
    if side == "xgrammar":
        template = Template(instruction, "text")
        call = Plan(output, template, options).call_on(model)
        prompts = [call.request(task.prompt).prompt for task in template.tasks(rows)]
        grammar = generate_peers.compiled(weights, tokenizer, rows[0]["schema"], "spaced")
        batches = [prompts[start : start + BATCH_SIZE] for start in range(0, len(prompts), BATCH_SIZE)]
        return [
            (generate_peers.value_of(text), {}, [])
            for batch in batches
            for text in generate_peers.generate(weights, tokenizer, batch, max_tokens, grammar)
        ]
    # Drafts change no value, but they would make the count of passes depend on the machine's speed.
    options = options | {"drafts": False}
    records = structgen.extract(
        model, rows, output, instruction=instruction, max_tokens=max_tokens, confidence=True, **options
    )
    return [(record.value, record.confidence, record.forced) for record in records]


def figures(rows, results):
    expected = [row["expected"] for row in rows]
    if free_text := scores.free_text_fields(expected):
        rouges = scores.score([(value, True) for value, _, _ in results], expected, free_text)["rouge"]
        return "ROUGE " + ", ".join(f"{100 * score:.1f}" for score in rouges[free_text[0]].values())
    pairs = [
        (value.get(key), wanted)
        for (value, _, _), fields in zip(results, expected, strict=True)
        for key, wanted in fields.items()
    ]
    right = sum(found == wanted for found, wanted in pairs)
    absent = [found for found, wanted in pairs if wanted is None]
    lost = sum(found is None and wanted is not None for found, wanted in pairs)
    text = f"right {right} of {len(pairs)} ({right / len(pairs):.1%}), "
    text += f"invented {sum(found is not None for found in absent)} of {len(absent)}, lost {lost}"
    all_leaves = [(value, leaves) for value, leaves, _ in results]
    own_leaves = [
        (value, {pointer: share for pointer, share in leaves.items() if pointer not in forced})
        for value, leaves, forced in results
    ]
    for name, outputs in [("ROC area", all_leaves), ("without forced values", own_leaves)]:
        if (area := scores.confidence_auc(outputs, expected, [])) is not None:
            text += f", {name} {area:.2f}"
    return text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=["structgen", "no-repair", "xgrammar"])
    parser.add_argument("--limit", type=int, help="use only the first rows of each set")
    parser.add_argument("--skip", type=int, default=0, help="also report without the first rows")
    arguments = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(arguments.model, padding_side="left")
    weights = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    model = structgen.from_transformers(weights, tokenizer, batch_size=BATCH_SIZE)
    passes = []
    weights.model.register_forward_hook(lambda module, inputs, output: passes.append(output[0].shape[:2]))

    for name in arguments.sets:
        rows, max_tokens, instruction = SETS[name](arguments.data)
        by_schema = collections.defaultdict(list)
        for row in rows[: arguments.limit]:
            by_schema[json.dumps(row["schema"])].append(row)
        rows = [row for group in by_schema.values() for row in group]
        for side in arguments.sides:
            passes.clear()
            results = [
                result
                for group in by_schema.values()
                for result in results_of(side, model, weights, tokenizer, group, max_tokens, instruction)
            ]
            work = f"{len(passes)} forward passes over {sum(shape.numel() for shape in passes)} tokens"
            print(f"{name}, {side}: {figures(rows, results)}; {work}", flush=True)
            if (skip := arguments.skip) and len(by_schema) == 1:
                print(f"  after row {skip}: {figures(rows[skip:], results[skip:])}", flush=True)


if __name__ == "__main__":
    main()
