"""Measures what options, threads, larger schemas and applying a mask cost.

Each figure is a ratio of times from the same run, because a machine's speed varies between runs.
"""

import argparse
import contextlib
import re
import statistics
import time

import numpy as np
import peers
import torch
from cases import SIZE, new_vocabulary, read_cases, token_texts, tokens_of
from compare import print_table, replay

import structgen


def seconds(action, repeats=1):
    start = time.perf_counter()
    for _ in range(repeats):
        action()
    return (time.perf_counter() - start) / repeats


def medians(actions, rounds, repeats=1):
    """Returns each action's median time. The actions take turns, so that noise affects them all alike."""
    times = [[seconds(action, repeats) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def options(cases):
    """Prints the mean cold step with `max_tokens` and with any key order, beside the step with neither."""
    engines = {
        "no options": peers.for_structgen(),
        "max_tokens, generous": peers.for_structgen(lambda length: length + 1000),
        "max_tokens, 1.25 times the text + 8": peers.for_structgen(lambda length: length * 5 // 4 + 8),
        'key_order="any"': peers.for_structgen(key_order="any"),
    }
    steps = {name: [] for name in engines}
    for case in cases:
        with contextlib.suppress(structgen.StructgenError):
            for tokens in case.valid[:1]:
                times = [
                    replay(*compile_schema(case.schema)(len(tokens)), tokens)
                    for compile_schema in engines.values()
                ]
                for name, found in zip(engines, times, strict=True):
                    steps[name] += found if all(times) else []
    means = {name: np.mean(times) for name, times in steps.items()}
    rows = [[name, f"{mean:.1f}", f"{mean / means['no options']:.2f}"] for name, mean in means.items()]
    print_table(["cold step", "mean, µs", "ratio"], rows)


def slowest_step(examples, budget=None, **options):
    """Returns the time of the slowest step over all examples, in ms.

    To remove noise, a step's time is its least in three runs, each with new caches.
    """
    runs = []
    for _ in range(3):
        compile_schema, steps = peers.for_structgen(budget, **options), []
        for schema, tokens in examples:
            with contextlib.suppress(structgen.StructgenError):
                steps += replay(*compile_schema(schema)(len(tokens)), tokens) or []
        runs.append(steps)
    return np.min(runs, axis=0).max() / 1000


def near_the_budget(cases):
    """Prints the slowest step with a tight `max_tokens` and with none, for usual and for hard schemas."""
    usual = [(case.schema, tokens) for case in cases for tokens in case.valid[:1]]
    words = [text.decode().strip() for text in token_texts()[2000:] if re.fullmatch(rb" [a-z]{4,}", text)][
        :250
    ]
    unique = {"type": "array", "uniqueItems": True}
    keys = {"type": "object", "properties": {word: {"type": "string"} for word in words[:200]}}
    hard = {
        "200 required keys in any order": (
            keys | {"required": words[:200]},
            dict.fromkeys(words[199::-1], "a"),
        ),
        "40 unique strings": (unique | {"items": {"type": "string"}, "minItems": 40}, words[:40]),
        "10 unique choices of 250": (unique | {"items": {"enum": words}, "minItems": 10}, words[:10]),
    }
    trials = [
        (f"the schemas, {order} order, in 1.1 times the text", usual, lambda n: n * 11 // 10 + 1, order)
        for order in ("declared", "any")
    ]
    for name, (schema, value) in hard.items():
        trials.append(
            (f"{name}, with 10 tokens to spare", [(schema, tokens_of(value))], lambda n: n + 10, "any")
        )
    rows = []
    for name, examples, budget, order in trials:
        tight, free = (slowest_step(examples, limit, key_order=order) for limit in (budget, None))
        rows.append([name, f"{tight:.1f}", f"{free:.1f}", f"{tight / free:.1f}"])
    print_table(["slowest step", "with the budget, ms", "without, ms", "ratio"], rows)


def readiness():
    """Prints how long structgen and llguidance take to prepare a vocabulary."""
    token_texts()
    ours, theirs = medians([new_vocabulary, peers.for_llguidance], 5)
    print_table(
        ["a 128k vocabulary", "ready in, s"], [["structgen", f"{ours:.2f}"], ["llguidance", f"{theirs:.2f}"]]
    )


def threads(cases, rows=256, steps=40):
    """Prints how much a second thread speeds up a batch of masks.

    Each row has a schema of its own, so most masks are not in the cache.
    """
    vocabularies, batches, texts = {count: new_vocabulary() for count in (1, 2)}, {1: [], 2: []}, []
    for case in cases * rows:
        if len(texts) < rows and case.valid and len(case.valid[0]) > steps:
            with contextlib.suppress(structgen.StructgenError):
                for count, vocabulary in vocabularies.items():
                    batches[count].append(structgen.compile(case.schema, vocabulary).matcher())
                texts.append(case.valid[0])
    masks = vocabularies[1].new_mask(rows)
    times = {count: [] for count in batches}
    for step in range(steps):
        for count, batch in batches.items():
            start = time.perf_counter()
            structgen.fill_masks(batch, masks, threads=count)
            times[count].append(time.perf_counter() - start)
            for matcher, tokens in zip(batch, texts, strict=True):
                matcher.advance(tokens[step])
    one, two = (statistics.median(times[count]) * 1e6 for count in batches)
    header = [f"a batch of {rows} masks", "1 thread, µs", "2 threads, µs", "speed-up"]
    print_table(header, [["median step", f"{one:.0f}", f"{two:.0f}", f"{one / two:.2f}"]])


def applying():
    """Prints the time to apply masks of three densities, beside XGrammar and a plain `fill_`."""
    import xgrammar

    logits, rows = torch.randn(1, SIZE), []
    for name, share in [("sparse", 0.001), ("mixed", 0.5), ("dense", 0.97)]:
        mask = np.packbits(np.random.default_rng(0).random((1, SIZE)) < share, 1, "little").view(np.int32)
        tensor = torch.from_numpy(mask)
        actions = [
            lambda: logits.fill_(0),
            lambda mask=mask: structgen.apply_mask(logits, mask),
            lambda tensor=tensor: xgrammar.apply_token_bitmask_inplace(logits, tensor),
        ]
        fill, ours, theirs = medians(actions, 30, 30)
        rows.append(
            [
                f"{name}, {share:.1%} allowed",
                f"{ours * 1e6:.1f}",
                f"{ours / fill:.1f}",
                f"{theirs / fill:.1f}",
            ]
        )
    print_table(["masking 128k float32 logits", "µs", "times `fill_`", "XGrammar, times `fill_`"], rows)


def _properties(count):
    """Returns a schema with `count` optional properties, and a value that has them all."""
    keys = [f"field_{n}" for n in range(count)]
    return {"type": "object", "properties": {key: {"type": "string"} for key in keys}}, dict.fromkeys(
        keys, "text"
    )


def _enum(count):
    """Returns a schema for an array of `count` enum values, and an array with a sample of them."""
    values = [f"value {n * 7919}" for n in range(count)]
    return {"type": "array", "items": {"enum": values}}, values[:: count // 50]


def _tools(count):
    """Returns a schema for an array of calls to `count` tools, and calls to a sample of them."""

    def tool(n):
        arguments = {"type": "object", "properties": {f"argument_{n}": {"type": "integer"}}}
        members = {"name": {"const": f"tool_{n}"}, "arguments": arguments}
        return {"type": "object", "properties": members, "required": list(members)}

    calls = [{"name": f"tool_{n}", "arguments": {f"argument_{n}": n}} for n in range(0, count, count // 25)]
    return {"type": "array", "items": {"anyOf": [*map(tool, range(count))]}}, calls


def _output(count):
    """Returns a schema whose size is fixed, and a value with `count` items."""
    return {"type": "array", "items": _properties(5)[0]}, [_properties(5)[1]] * count


def growth():
    """Prints how the first mask and the mean step change when one part of a case grows tenfold."""
    rows = []
    kinds = [("optional properties", _properties, 100), ("enum values", _enum, 1000), ("tools", _tools, 50)]
    for name, make, size in [*kinds, ("items of output", _output, 50)]:
        for key_order in ("declared", "any") if make is _properties else ("declared",):
            compile_schema = peers.for_structgen(key_order=key_order)
            examples = [(schema, tokens_of(value)) for schema, value in (make(size), make(10 * size))]
            compiles = medians([lambda s=schema, c=compile_schema: c(s)()[0]() for schema, _ in examples], 9)
            runs = [
                [np.mean(replay(*compile_schema(s)(), tokens)) for s, tokens in examples] for _ in range(9)
            ]
            steps = np.median(runs, 0)
            label = f"{size:,} to {10 * size:,} {name}" + (', key_order="any"' if key_order == "any" else "")
            rows.append([label, f"{compiles[1] / compiles[0]:.1f}", f"{steps[0]:.1f} to {steps[1]:.1f}"])
    print_table(["growth", "first mask, ratio", "mean step, µs"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maskbench", nargs="?")
    cases = read_cases(parser.parse_args().maskbench, 1500)
    torch.set_num_threads(1)
    options(cases)
    near_the_budget(cases)
    readiness()
    threads(cases)
    applying()
    growth()
