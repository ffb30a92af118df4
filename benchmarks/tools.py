"""A reply with 100 tools beside XGrammar, in several formats, on the Llama 3 vocabulary."""

import statistics
import time

import numpy as np
import xgrammar
from cases import END, llama3, new_vocabulary
from compare import print_table, replay
from peers import MASK, for_xgrammar

import structgen
from structgen.compilers.tools.formats import FORMATS

ROUNDS = 3
# Each of our formats has this name in XGrammar.
THEIR_NAMES = {
    "hermes": "qwen_3",
    "qwen3_coder": "qwen_3_coder",
    "glm": "glm_4_7",
    "gemma4": "gemma_4",
    "deepseek_v4_1": "deepseek_v4_1",
    "kimi_k2": "kimi",
}
PROSE = "I will look that up for you, and then compare the prices of the lamps that are still in stock.\n"


def tool(number):
    properties = {
        f"query_{number}": {"type": "string"},
        "limit": {"type": "integer", "minimum": 1, "maximum": 10 + number},
        "unit": {"enum": [f"unit_{number}", "none"]},
        "tags": {"type": "array", "items": {"type": "string"}},
    }
    schema = {"type": "object", "properties": properties, "required": [f"query_{number}"]}
    return {"type": "function", "function": {"name": f"tool_{number}", "parameters": schema}}


def reply(form, number):
    arguments = {f"query_{number}": "red lamps for a small desk", "limit": 7, "unit": "none", "tags": ["led"]}
    # XGrammar takes only JSON inside an XML element, and `write` gives that.
    return PROSE + FORMATS[form].write([(f"tool_{number}", arguments)])


def for_structgen():
    vocabulary = new_vocabulary()

    def compile_constraint(make_constraint):
        guide = structgen.compile(make_constraint(), vocabulary)

        def begin():
            matcher = guide.matcher()
            return lambda: matcher.fill_mask(MASK), matcher.advance

        return begin

    return compile_constraint


def measure(prepare, given, samples):
    """The median, over rounds with empty caches, of the first mask in ms and of the mean step in µs."""
    firsts, steps = [], []
    for _ in range(ROUNDS):
        compile_given = prepare()
        start = time.perf_counter()
        begin = compile_given(given)
        begin()[0]()
        firsts.append((time.perf_counter() - start) * 1000)
        steps.append(np.mean([step for tokens in samples for step in replay(*begin(), tokens)]))
    return f"{statistics.median(firsts):.1f} / {statistics.median(steps):.1f}"


def main():
    tools, rows = [*map(tool, range(100))], []
    for form, theirs in THEIR_NAMES.items():
        tag = xgrammar.get_model_structural_tag(theirs, tools, reasoning=False).model_dump()
        samples = [[*llama3().encode_ordinary(reply(form, number)), END] for number in range(0, 100, 5)]
        engines = [
            (for_structgen, lambda form=form: structgen.Tools(tools, format=form)),
            (for_structgen, lambda tag=tag: structgen.StructuralTag(tag)),
            (lambda: for_xgrammar(reads_tags=True), tag),
            (lambda: for_xgrammar(dynamic=True, reads_tags=True), tag),
        ]
        rows.append([f"`{form}`", *(measure(*engine, samples) for engine in engines)])
    titles = ["first mask, ms / mean step, µs", "`Tools`", "`StructuralTag`", "XGrammar", "XGrammar-dynamic"]
    print_table(titles, rows)


if __name__ == "__main__":
    main()
