"""The schemas, texts and vocabulary that the benchmarks share."""

import base64
import functools
import importlib.util
import itertools
import json
import lzma
import random
from pathlib import Path
from typing import NamedTuple

import tiktoken

import structgen

# These are the size of the Llama 3 vocabulary and the id of its end token.
SIZE, END = 128_256, 128_009
# Llama 3 splits a text by these patterns before it merges bytes. They are from its published tokenizer.
_PIECES = [
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
    r"[^\r\n\p{L}\p{N}]?\p{L}+",
    r"\p{N}{1,3}",
    r" ?[^\s\p{L}\p{N}]+[\r\n]*",
    r"\s*[\r\n]+",
    r"\s+(?!\S)",
    r"\s+",
]


class Case(NamedTuple):
    """A schema with its valid and invalid instances, each as a list of token ids."""

    schema: dict
    valid: list[list[int]]
    invalid: list[list[int]]


@functools.cache
def llama3() -> tiktoken.Encoding:
    """Builds the Llama 3 tokenizer from the file that the llama-models package ships."""
    package = Path(importlib.util.find_spec("llama_models").submodule_search_locations[0])
    lines = (package / "llama3" / "tokenizer.model").read_text().splitlines()
    ranks = {base64.b64decode(line.split()[0]): rank for rank, line in enumerate(lines)}
    reserved = {f"<|reserved_{token}|>": token for token in range(len(ranks), SIZE)}
    return tiktoken.Encoding(
        "llama3", pat_str="|".join(_PIECES), mergeable_ranks=ranks, special_tokens=reserved
    )


@functools.cache
def token_texts() -> list[bytes]:
    """Returns the bytes of each ordinary token, by id. The special tokens' ids come after these."""
    return [llama3().decode_single_token_bytes(token) for token in range(128_000)]


def new_vocabulary() -> structgen.Vocabulary:
    """Makes a Llama 3 vocabulary whose cache is empty."""
    return structgen.Vocabulary([*token_texts(), *[None] * (SIZE - len(token_texts()))], END)


def tokens_of(value) -> list[int]:
    """Returns the tokens of a value's JSON text, followed by the end token."""
    return [*llama3().encode_ordinary(json.dumps(value, ensure_ascii=False)), END]


def read_records(source: str | None, limit: int | None) -> list[dict]:
    """Reads schemas with their instances from MaskBench's folder of JSON files, or from JSON Lines.

    Without a source, the cases come from `made_up`.
    """
    if source is None:
        records = map(made_up, range(200))
    elif Path(source).is_dir():
        paths = sorted(Path(source).rglob("*.json"))
        random.Random(0).shuffle(paths)  # The shuffle makes the first `limit` files a fair sample.
        records = (json.loads(path.read_bytes()) for path in paths)
    else:
        with (lzma.open if source.endswith(".xz") else open)(source, "rb") as lines:
            records = [json.loads(line) for line in itertools.islice(lines, limit)]
    return list(itertools.islice(records, limit))


def read_cases(source: str | None, limit: int | None) -> list[Case]:
    cases = []
    for record in read_records(source, limit):
        tests = record.get("tests", [])
        texts = [
            [tokens_of(test["data"]) for test in tests if test["valid"] == label] for label in (True, False)
        ]
        cases.append(Case(record["schema"], *texts))
    return cases


_WORDS = "order customer invoice street status total created weight label owner region notes"
_FIELDS = [
    ({"type": "string"}, "Leave the parcel with the neighbour at number 12"),
    ({"type": "string", "maxLength": 40}, "Harbour Street"),
    ({"type": "string", "format": "date-time"}, "2031-04-30T08:15:00Z"),
    ({"type": "string", "pattern": "^[A-Z]{2}-[0-9]{4}$"}, "QX-2041"),
    ({"enum": ["open", "paid", "shipped", "returned"]}, "shipped"),
    ({"type": "integer", "minimum": 0, "maximum": 5000}, 1280),
    ({"type": "number"}, 19.95),
    ({"type": "boolean"}, True),
    ({"type": "array", "items": {"type": "string"}}, ["fragile", "gift"]),
]


def made_up(seed: int, depth: int = 2) -> dict:
    """Generates a MaskBench record: a random object schema, with one valid and one invalid instance."""
    rng = random.Random(seed)
    properties, value = {}, {}
    for _ in range(rng.randint(3, 9)):
        key = "_".join(rng.sample(_WORDS.split(), 2))
        properties[key], value[key] = rng.choice(_FIELDS)
        if depth and rng.random() < 0.15:
            inner = made_up(rng.randrange(10**9), depth - 1)
            properties[key], value[key] = inner["schema"], inner["tests"][0]["data"]
    schema = {"type": "object", "properties": properties, "required": list(properties)[:2]}
    schema["additionalProperties"] = False
    return {"schema": schema, "tests": [{"valid": True, "data": value}, {"valid": False, "data": {}}]}
