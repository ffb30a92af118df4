"""Vocabularies, walks and oracles that the tests share."""

import base64
import contextlib
import functools
import importlib.util
import itertools
import json
import random
import socket
import subprocess
import time
import urllib.request
from fractions import Fraction
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import structgen
from structgen import _kernel
from structgen.compilers.constraints import as_constraint
from structgen.compilers.token_bytes import AS_WRITTEN

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Small enough for a CPU, and for every prompt to be prefilled in chunks.
VLLM_SETTINGS = {
    "dtype": "float32",
    "enforce_eager": True,
    "max_model_len": 512,
    "max_num_seqs": 8,
    "max_num_batched_tokens": 64,
    "kv_cache_memory_bytes": 256 << 20,
}
EOS = 256
SINGLE_BYTES = [bytes([byte]) for byte in range(256)]


def vocabulary_with(*tokens, **options):
    """Token n is byte n, 256 is the end token, and `tokens` follow."""
    more = [token.encode() if isinstance(token, str) else token for token in tokens]
    return structgen.Vocabulary([*SINGLE_BYTES, None, *more], [EOS], **options)


@functools.cache
def wordy_tokens():
    """Enough tokens, and odd enough ones, for every shortcut in the kernel to be taken."""
    rng = random.Random(0)
    marks = [
        *'{}[],:"\\ \n\t-.01_/@',
        '":',
        '",',
        '"}',
        '{"',
        '":"',
        '","',
        "\\n",
        "\\u00",
        "é",
        "日",
        "\u2028",
    ]
    tokens = {"".join(pair) for pair in itertools.product(marks, repeat=2)}
    tokens |= {"".join(rng.choices([*marks, "a", "b", "c"], k=rng.randint(3, 6))) for _ in range(900)}
    tokens |= {str(number) for number in range(10, 130)} | {"true", "false", "null", "🦀", "00", "000"}
    tokens |= {symbol * count for symbol in " a-" for count in (2, 3, 4, 8, 16, 23, 24, 25, 26, 40)}
    for _ in range(4500):
        letters = rng.choice(["abc", "abcdefxyz", "abcdefxyz", "abxyAZ", "aé日x", "ab1_"])
        tokens.add(rng.choice(["", "", " ", "."]) + "".join(rng.choices(letters, k=rng.randint(2, 11))))
    encoded = sorted(token.encode() for token in tokens)
    return [*encoded, b"a\xe6", b"\x97\xa5", b'\xa5"', b"\xf0\x9f", b"abc", b"a"]


@functools.cache
def wordy_vocabulary():
    return vocabulary_with(*wordy_tokens())


@functools.cache
def byte_vocabulary():
    return vocabulary_with()


def package_file(package, path):
    if not (spec := importlib.util.find_spec(package)):
        pytest.skip(f"needs the {package} package")
    return Path(spec.submodule_search_locations[0], path)


@functools.cache
def llama3():
    """Llama 3's tokens as a tiktoken encoding, and as a vocabulary."""
    lines = package_file("llama_models", "llama3/tokenizer.model").read_bytes().splitlines()
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, lines)}
    special = {"<|begin_of_text|>": 128_000, "<|end_of_text|>": 128_001, "<|eot_id|>": 128_009}
    encoding = pytest.importorskip("tiktoken").Encoding(
        "llama3", pat_str=r" ?\w+| ?[^\w\s]+|\s+", mergeable_ranks=ranks, special_tokens=special
    )
    return encoding, structgen.Vocabulary([*ranks, None], len(ranks))


def mask_tokens(mask):
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()


def allowed(matcher):
    mask = matcher._vocabulary.new_mask()
    matcher.fill_mask(mask)
    return mask_tokens(mask)


def allowed_one_by_one(matcher):
    """The mask of a naive matcher, which tries every token."""
    return [token for token in range(len(matcher._vocabulary)) if matcher.fork().advance(token)]


def accepts(guide, text):
    matcher = guide.matcher()
    return all(map(matcher.advance, text.encode())) and matcher.is_complete


def judge(output, spelling=AS_WRITTEN):
    """Whether a constraint takes a text, as a function."""
    recognizer = _kernel.Recognizer(as_constraint(output)._compile(spelling).program)
    return lambda text: recognizer.matches(text.encode())


def assert_can_be_taken(matcher, options, most=300):
    """Every token of a mask can be taken. Of a wide mask, an even sample is tried."""
    sample = options[len(options) % 7 :: len(options) // most + 1] if len(options) > most else options
    assert [token for token in sample if not matcher.fork().advance(token)] == []


def walk(guide, rng, budget, on_step=None):
    """The text of a random walk, which must end within the budget."""
    matcher, tokens = guide.matcher(budget), []
    while not matcher.is_finished:
        assert len(tokens) < budget
        options = allowed(matcher)
        assert options, f"a dead end after {guide.vocabulary.decode(tokens)!r}"
        assert_can_be_taken(matcher, options)
        if on_step:
            on_step(matcher, options)
        # Favour what moves a structure on, or walks would spend their budget on blanks and one string.
        visible = [token for token in options[:257] if token <= EOS and token not in (9, 10, 13, 32)]
        closers = [token for token in visible if token in (*b'",]}', EOS)]
        tokens.append(rng.choice(rng.choice([options, visible or options, closers or visible or options])))
        assert matcher.advance(tokens[-1])
    return guide.vocabulary.decode(tokens, show_special=True)


def tokens_needed(guide):
    try:
        guide.matcher(0)
    except structgen.BudgetError as error:
        return error.needed
    raise AssertionError("no output fits in no tokens")


def _exact_multiple(validator, step, value, schema):
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield jsonschema.ValidationError(f"{value} is not a multiple of {step}")


def validator(schema):
    """`jsonschema`, with the standard's decimal arithmetic."""
    stock = jsonschema.validators.validator_for(schema)
    return jsonschema.validators.extend(stock, {"multipleOf": _exact_multiple})(schema)


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


@contextlib.contextmanager
def running_server(command, seconds=400):
    """The URL and the process of a server on a free port of the loopback address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)])
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + seconds
    try:
        while True:
            assert process.poll() is None and time.monotonic() < deadline, "the server did not start"
            with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/health", timeout=5):
                break
            time.sleep(0.2)
        yield url, process
    finally:
        process.terminate()
        process.wait(120)
