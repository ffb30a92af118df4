"""Compares the correctness and speed of several mask engines on the same schemas.

docs/speed.md explains the figures.
"""

import argparse
import collections
import multiprocessing
import os
import time
from pathlib import Path

import numpy as np
from cases import END, read_cases
from peers import ENGINES, MASK

# Each measure is reported with these statistics. A number is a percentile.
FIGURES = {"first mask": (50, 99), "cold step": (50, "mean", 99, 99.9)}


def replay(fill, advance, tokens):
    """Feeds tokens to an engine. Returns each step's microseconds, or None if a mask bans its token."""
    times = []
    for token in tokens:
        start = time.perf_counter_ns()
        fill()
        elapsed = time.perf_counter_ns() - start
        if not MASK[token // 32] >> token % 32 & 1:
            return None
        if token != END:
            start = time.perf_counter_ns()
            advance(token)
            elapsed += time.perf_counter_ns() - start
        times.append(elapsed / 1000)
    return times


def measure(compile_schema, case):
    """Runs one case on one engine. Returns the outcome, and the times if the engine was correct."""
    start = time.perf_counter_ns()
    try:
        begin = compile_schema(case.schema)
        begin()[0]()
        first_mask = (time.perf_counter_ns() - start) / 1000
        steps = [replay(*begin(), tokens) for tokens in case.valid]
        if any(replay(*begin(), tokens) for tokens in case.invalid):
            return "accepts invalid", None
    except Exception:
        return "error", None
    if None in steps:
        return "rejects valid", None
    return "pass", {"first mask": [first_mask], "cold step": steps[0] if steps else []}


def serve(name, pipe):
    """Runs in an engine's own process, and measures each case that arrives through the pipe."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Some engines log every schema that they dislike.
    compile_schema = ENGINES[name]()
    pipe.send("ready")
    while True:
        pipe.send(measure(compile_schema, pipe.recv()))


class Isolated:
    """Runs an engine in a process of its own, and replaces the process if it hangs or dies."""

    def __init__(self, name):
        self.name, self.process = name, None

    def measure(self, case, seconds):
        if not self.process:
            self.pipe, far_end = multiprocessing.Pipe()
            self.process = multiprocessing.Process(target=serve, args=(self.name, far_end), daemon=True)
            self.process.start()
            far_end.close()
            try:
                self.pipe.recv()
            except EOFError:
                raise SystemExit(
                    f"{self.name} did not start. Install it: pip install --group bench"
                ) from None
        self.pipe.send(case)
        try:
            if self.pipe.poll(seconds):
                return self.pipe.recv()
            outcome = "too slow"
        except EOFError:
            outcome = "error"
        self.process.kill()
        self.process = None
        return outcome, None


def summarize(results):
    """Computes the statistics that `FIGURES` lists, over the times of all cases."""
    figures = {}
    for name, statistics in FIGURES.items():
        samples = [sample for times in results for sample in times[name]] or [np.nan]
        for statistic in statistics:
            is_mean = statistic == "mean"
            label = f"{name} {statistic if is_mean else f'p{statistic}'}"
            figures[label] = np.mean(samples) if is_mean else np.percentile(samples, statistic)
    return figures


def print_table(header, rows):
    """Prints a Markdown table."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def draw(pairs, path):
    """Saves a chart of the other engines' times divided by structgen's."""
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 3.8), layout="constrained")
    for (peer, (ours, theirs)), marker in zip(pairs.items(), "osDP^v", strict=False):
        axes.scatter([theirs[label] / ours[label] for label in ours], list(ours), label=peer, marker=marker)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="the peer's time ÷ structgen's (left of the line, the peer is faster)")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "maskbench", nargs="?", help="a folder, or a JSON Lines file; default: schemas of our own"
    )
    parser.add_argument("--limit", type=int)
    parser.add_argument("--peers", nargs="+", choices=list(ENGINES)[1:], default=list(ENGINES)[1:])
    parser.add_argument("--seconds", type=float, default=10, help="for one engine on one schema")
    parser.add_argument("--chart", help="an SVG file to draw")
    arguments = parser.parse_args()

    engines = [Isolated(name) for name in ("structgen", *arguments.peers)]
    results = {engine.name: [] for engine in engines}
    for case in read_cases(arguments.maskbench, arguments.limit):
        for engine in engines:  # The engines take turns, so that noise affects them all alike.
            results[engine.name].append(engine.measure(case, arguments.seconds))

    outcomes = ["pass", "error", "rejects valid", "accepts invalid", "too slow"]
    counts = {name: collections.Counter(outcome for outcome, _ in found) for name, found in results.items()}
    print_table(["", *outcomes], [[name, *(count[o] for o in outcomes)] for name, count in counts.items()])

    pairs, rows = {}, []
    for peer in arguments.peers:
        both = [(a, b) for (_, a), (_, b) in zip(results["structgen"], results[peer], strict=True) if a and b]
        ours, theirs = pairs[peer] = summarize([a for a, _ in both]), summarize([b for _, b in both])
        rows.append([peer, len(both), *(f"{ours[label]:,.1f} / {theirs[label]:,.1f}" for label in ours)])
    print_table(["structgen / peer, in µs", "schemas", *ours], rows)
    if arguments.chart:
        draw(pairs, arguments.chart)


if __name__ == "__main__":
    main()
