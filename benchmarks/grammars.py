"""Grammars, free text and tools beside llguidance, on the Llama 3 vocabulary.

The optional folder has further grammars. Beside each `name.lark` stands `name.json`, a list of its texts. If
llguidance can't read the grammar, `name.llguidance` is an equivalent one that it can.
"""

import argparse
import gc
import json
import re
import statistics
import time
from pathlib import Path

import llguidance
import numpy as np
from cases import END, SIZE, llama3, new_vocabulary
from compare import print_table, replay
from llguidance.tiktoken import lltokenizer_from_encoding
from peers import MASK

import structgen

ROOT, ROUNDS = Path(__file__).parents[1], 5
QUERIES = [
    "SELECT name, email FROM customers WHERE city = 'Oslo' ORDER BY name LIMIT 10;",
    "SELECT c.name, COUNT(*) AS orders_placed FROM customers c JOIN orders o ON o.customer_id = c.id\n"
    "GROUP BY c.name HAVING SUM(o.total) > 1000 ORDER BY orders_placed DESC;",
    "select title, price * 1.25 as gross from books where price < (select avg(price) from books)",
    "WITH recent AS (SELECT user_id, MAX(created_at) AS last_seen FROM visits GROUP BY user_id)\n"
    "SELECT u.login, r.last_seen FROM users AS u LEFT JOIN recent r ON r.user_id = u.id WHERE u.active = 1;",
    "SELECT department, CASE WHEN AVG(salary) BETWEEN 40000 AND 60000 THEN 'mid' ELSE 'other' END AS band\n"
    "FROM employees WHERE hired >= '2030-01-01' AND manager IS NOT NULL GROUP BY department;",
    "SELECT DISTINCT product FROM sales WHERE region IN ('north', 'west') AND product LIKE '%lamp%'\n"
    "UNION SELECT product FROM returns WHERE NOT EXISTS (SELECT 1 FROM paid WHERE paid.id = returns.id);",
]
AMBIGUOUS = 'start: e\ne: e "+" e | e "*" e | "-" e | "(" e ")" | /[0-9]{1,3}/'
TOKENIZER = lltokenizer_from_encoding(llama3(), n_vocab=SIZE, eos_token=END)
LIMITS = llguidance.LLParserLimits(max_items_in_row=10**6, step_max_items=10**8, initial_lexer_fuel=10**8)


def ours(make_constraint, vocabulary):
    guide = structgen.compile(make_constraint(), vocabulary)

    def begin():
        matcher = guide.matcher()
        return lambda: matcher.fill_mask(MASK), matcher.advance

    return begin


def theirs(make_grammar):
    first = llguidance.LLMatcher(TOKENIZER, make_grammar(), log_level=0, limits=LIMITS)
    assert not first.is_error(), first.get_error()

    def begin():
        matcher = first.deep_copy()
        return lambda: matcher.unsafe_compute_mask_ptr(MASK.ctypes.data, MASK.nbytes), matcher.consume_token

    return begin


def sql_for_llguidance():
    """It has no lookahead, and subtracts the reserved words with operators of its own."""
    text = (ROOT / "grammars" / "sql.lark").read_text()
    found = re.search(r"^NAME: /\(\?ai\)\(\?!\((.*?)\)\\Z\).*?$", text, re.S | re.M)
    return text.replace(found[0], f"NAME: /[A-Za-z_][A-Za-z0-9_]*/ & ~/({''.join(found[1].split())})/i")


def compare(make_constraint, make_grammar, texts):
    """The median, over rounds with empty caches, of the first mask in ms and of each step in µs."""
    samples = [[*llama3().encode_ordinary(text), END] for text in texts]
    results = [[], []]
    for _ in range(ROUNDS):
        vocabulary = new_vocabulary()
        vocabulary._table.tokenize(b"a")  # its table of ids, which is made once, at its first use
        for own, build in zip(
            results,
            [lambda v=vocabulary: ours(make_constraint, v), lambda: theirs(make_grammar)],
            strict=True,
        ):
            gc.collect()  # Neither engine is to pay for collecting the benchmark's own objects.
            start = time.perf_counter()
            begin = build()
            begin()[0]()
            first = (time.perf_counter() - start) * 1000
            own.append((first, [step for tokens in samples for step in replay(*begin(), tokens)]))
    return [(statistics.median(f for f, _ in own), np.median([s for _, s in own], 0)) for own in results]


def tool(number):
    properties = {
        f"query_{number}": {"type": "string"},
        "limit": {"type": "integer", "minimum": 1, "maximum": 10 + number},
        "unit": {"enum": [f"unit_{number}", "none"]},
    }
    schema = {
        "type": "object",
        "properties": properties,
        "required": [f"query_{number}"],
        "additionalProperties": False,
    }
    return {"name": f"tool_{number}", "parameters": schema}


def tools_for_llguidance(tools):
    def call(definition):
        members = {"name": {"const": definition["name"]}, "arguments": definition["parameters"]}
        return {
            "type": "object",
            "properties": members,
            "required": [*members],
            "additionalProperties": False,
        }

    return llguidance.grammar_from("json_schema", json.dumps({"anyOf": [*map(call, tools)]}))


def grammar_cases(name, path, texts):
    text, adapted = path.read_text(), path.with_suffix(".llguidance")
    their_text = adapted.read_text() if adapted.exists() else text
    # llguidance's lexer refuses a few texts that Lark's takes.
    begin = theirs(lambda: their_text)
    texts = [one for one in texts if replay(*begin(), [*llama3().encode_ordinary(one), END])]
    return {
        name: (lambda: structgen.Grammar(text), lambda: their_text, texts),
        f"{name}, longest": (lambda: structgen.Grammar(text, lexer="longest"), lambda: their_text, texts),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    tools, prose = [*map(tool, range(500))], (ROOT / "docs" / "architecture.md").read_text()
    calls = [
        json.dumps({"name": f"tool_{n}", "arguments": {f"query_{n}": "red lamps"}}) for n in range(0, 500, 25)
    ]
    cases = {
        "`sql`": (lambda: structgen.Grammar.builtin("sql"), sql_for_llguidance, QUERIES),
        "free text before `</think>`": (
            lambda: structgen.Concat(structgen.Text(until="</think>"), structgen.Regex("[0-9]+")),
            lambda: "start: thought /[0-9]+/\nthought[lazy]: /(.|\\n)*<\\/think>/",
            [f"{prose}</think>42"],
        ),
        "500 tools": (lambda: structgen.Tools(tools, "required"), lambda: tools_for_llguidance(tools), calls),
    }
    program = (ROOT / "benchmarks" / "program.txt").read_text()
    cases |= grammar_cases("language", ROOT / "benchmarks" / "language.lark", [program])
    for path in sorted(folder.glob("*.lark")) if folder else ():
        cases |= grammar_cases(path.stem, path, json.loads(path.with_suffix(".json").read_text()))
    rows = []
    for name, case in cases.items():
        (first, steps), (their_first, their_steps) = compare(*case)
        pairs = [
            (first, their_first),
            (steps.mean(), their_steps.mean()),
            (steps.max() / 1000, their_steps.max() / 1000),
        ]
        rows.append([name, *(f"{own:.1f} / {other:.1f}" for own, other in pairs)])
    print_table(["structgen / llguidance", "first mask, ms", "mean step, µs", "slowest step, ms"], rows)

    tokens = llama3().encode_ordinary("12+-7*(3+45*-6)*" * 400)[:2000]
    steps = replay(*ours(lambda: structgen.Grammar(AMBIGUOUS), new_vocabulary())(), tokens)
    quarters = [f"{np.mean(part):.1f}" for part in np.split(np.array(steps), 4)]
    print_table(
        ["2,000 tokens of an ambiguous grammar", "1st quarter", "2nd", "3rd", "4th"], [["µs", *quarters]]
    )


if __name__ == "__main__":
    main()
