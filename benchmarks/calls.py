"""The time of whole calls, beside transformers' `generate` with XGrammar and with no constraint.

ROWS is JSON Lines of {"text", "expected"}. All sides get the same prompt tokens, and take each batch in turn.
The first rows are not timed. Each side of ours has a prefix cache and drafts of its own.
"""

import argparse
import collections
import json
import time
from pathlib import Path

import generate_peers
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import structgen
from structgen.generation.call import Call

# These are the options of a call.
OUR_SIDES = {"structgen": {}, "no-repair": {"repair": False}, "no-drafts": {"drafts": False}}
# These say whether XGrammar masks, and how many tokens the prompt lookup guesses.
PEERS = {
    "xgrammar": (True, None),
    "xgrammar-lookup": (True, 7),
    "free": (False, None),
    "free-lookup": (False, 7),
}


def read_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("schema", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--sides", nargs="+", choices=[*OUR_SIDES, *PEERS], default=["structgen", *PEERS])
    parser.add_argument("--warm-up", type=int, default=10, help="rows that only our sides run, untimed")
    parser.add_argument("--limit", type=int, default=24, help="rows that are timed")
    parser.add_argument("--batch-size", type=int, default=1)
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--whitespace", choices=["spaced", "flexible"], default="flexible")
    parser.add_argument("--show-schema", choices=["full", "fields"], default="full")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a machine that is busy")
    return parser.parse_args()


def main():
    arguments = read_arguments()
    schema, size = json.loads(arguments.schema.read_bytes()), arguments.batch_size
    rows = [json.loads(line) for line in arguments.rows.read_bytes().splitlines()]
    tokenizer = AutoTokenizer.from_pretrained(arguments.model, padding_side="left")
    weights = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    output = structgen.JsonSchema(schema, whitespace=arguments.whitespace)
    grammar = generate_peers.compiled(weights, tokenizer, schema, arguments.whitespace)
    models = {side: structgen.from_transformers(weights, tokenizer, batch_size=size) for side in OUR_SIDES}
    shown = True if arguments.show_schema == "full" else "fields"
    call = Call(models["structgen"]._core, output, {"show_schema": shown})

    def values_of(side, batch):
        prompts = [call.request(row["text"]).prompt for row in batch]
        if side in OUR_SIDES:
            return models[side].batch(prompts, output, max_tokens=arguments.max_tokens, **OUR_SIDES[side])
        is_masked, lookup = PEERS[side]
        own = grammar if is_masked else None
        texts = generate_peers.generate(weights, tokenizer, prompts, arguments.max_tokens, own, lookup)
        return list(map(generate_peers.value_of, texts))

    sides = [side for side in arguments.sides if size == 1 or "lookup" not in side]
    for side in sides:
        for start in range(0, arguments.warm_up if side in OUR_SIDES else 1, size):
            values_of(side, rows[start : min(start + size, arguments.warm_up)])
    timed, passes = rows[arguments.warm_up :][: arguments.limit], []
    weights.register_forward_hook(lambda *_: passes.append(None))
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    seconds, counts, values = collections.Counter(), collections.Counter(), collections.defaultdict(list)
    for start in range(0, len(timed), size):
        for side in sides:
            passes.clear()
            began = clock()
            values[side] += values_of(side, timed[start : start + size])
            seconds[side] += clock() - began
            counts[side] += len(passes)
    for side in sides:
        pairs = list(zip(values[side], timed, strict=True))
        hits = [
            value.get(key, ...) == wanted for value, row in pairs for key, wanted in row["expected"].items()
        ]
        same = sum(ours == theirs for ours, theirs in zip(values[sides[0]], values[side], strict=True))
        print(
            f"{side}: {seconds[side] / len(timed):.2f} s and {counts[side] / len(timed):.1f} passes a row, "
            f"{seconds[side] / seconds[sides[0]]:.2f} times as long as {sides[0]}, the same value in "
            f"{same} of {len(timed)} rows, field accuracy {sum(hits) / len(hits):.1%}"
        )


if __name__ == "__main__":
    main()
