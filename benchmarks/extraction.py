"""Rows per second and field accuracy, beside transformers' `generate` with XGrammar's processor.

ROWS is JSON Lines of {"text", "expected"}. Both sides get the same prompt tokens, batch size and whitespace.
"""

import argparse
import itertools
import json
import time
from pathlib import Path

import torch
import xgrammar
from transformers import AutoModelForCausalLM, AutoTokenizer

import structgen
from structgen.decoding import jump_forward, torch_logits
from structgen.extraction.rows import Template
from structgen.generation.call import Call
from structgen.guides.matcher import Matcher


def timed(owner, name, totals, key):
    """Adds up the time that is spent in a function."""
    original = getattr(owner, name)

    def wrapper(*arguments):
        start = time.perf_counter()
        result = original(*arguments)
        totals[key] += time.perf_counter() - start
        return result

    setattr(owner, name, wrapper)


def with_xgrammar(model, tokenizer, schema, prompts, batch_size, max_tokens, whitespace):
    tokens = xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=model.config.vocab_size)
    grammar = xgrammar.GrammarCompiler(tokens).compile_json_schema(
        json.dumps(schema), any_whitespace=whitespace == "flexible"
    )
    for start in range(0, len(prompts), batch_size):
        inputs = tokenizer.pad({"input_ids": prompts[start : start + batch_size]}, return_tensors="pt")
        processor = xgrammar.contrib.hf.LogitsProcessor(grammar)
        output = model.generate(
            **inputs, logits_processor=[processor], max_new_tokens=max_tokens, do_sample=False
        )
        for text in tokenizer.batch_decode(
            output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        ):
            try:
                yield json.loads(text)
            except ValueError:
                yield {}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows")
    parser.add_argument("schema")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--limit", type=int, default=64)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--whitespace", choices=["spaced", "flexible"], default="spaced")
    arguments = parser.parse_args()
    schema = json.loads(Path(arguments.schema).read_bytes())
    rows = [
        *map(json.loads, itertools.islice(Path(arguments.rows).read_bytes().splitlines(), arguments.limit))
    ]
    tokenizer = AutoTokenizer.from_pretrained(arguments.model, padding_side="left")
    weights = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    model = structgen.from_transformers(weights, tokenizer, batch_size=arguments.batch_size)
    call = Call(model._core, schema, {})
    prompts = [call.request(task.prompt).prompt for task in Template(None, "text").tasks(rows)]
    constraint = structgen.JsonSchema(schema, whitespace=arguments.whitespace)

    totals = {"forward": 0.0, "constraint": 0.0}
    timed(model._core.connection.loop.forward, "run", totals, "forward")
    for owner, name in [
        (Matcher, "fill_mask"),
        (Matcher, "advance"),
        (torch_logits, "apply_mask"),
        (jump_forward, "forced_tokens"),
    ]:
        timed(owner, name, totals, "constraint")
    sides = {
        "structgen": lambda: model.batch(prompts, constraint, max_tokens=arguments.max_tokens, repair=False),
        "generate + XGrammar": lambda: [
            *with_xgrammar(
                weights,
                tokenizer,
                schema,
                prompts,
                arguments.batch_size,
                arguments.max_tokens,
                arguments.whitespace,
            )
        ],
    }
    for name, run in sides.items():
        start = time.perf_counter()
        values = run()
        rate = len(rows) / (time.perf_counter() - start)
        hits = [
            value.get(key, ...) == wanted
            for value, row in zip(values, rows, strict=True)
            for key, wanted in row["expected"].items()
        ]
        print(f"{name}: {rate:.2f} rows/s, field accuracy {sum(hits) / len(hits):.1%}", flush=True)
    print(f"the constraint adds {totals['constraint'] / totals['forward']:.2%} to the forward passes")


if __name__ == "__main__":
    main()
