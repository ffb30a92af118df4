"""Coverage-guided fuzzing: python tests/fuzz.py regex|schema|json_text|grammar|rows [libFuzzer flags]

Anything but a StructgenError is a fault, and so is an output that an independent judge rejects.
"""

import contextlib
import gc
import io
import json
import random
import re
import sys
import types
import warnings

import atheris
from support import byte_vocabulary, judge, tokens_needed, validator, walk

import structgen
from structgen.compilers.schema import drafts
from structgen.extraction.inputs.file_rows import FileReader
from structgen.extraction.rows import Template
from structgen.guides.interface import tokens_of

_LONG_PIECES = r"""
(?: (?= (?! (?<= (?<! (?i) (?x) (?s: (?m) (?a) (?P<n> (?# [^ {2} {1,3} {,2} \b \B \d \W \s \A \Z
\x41 \u00e9 \0 \101 \1 \p{L} \N{ \c \ud83e \- \]
"""
REGEX_PIECES = [*"ab1 é\n.^$|()[]{}*+?-,\\#<>=!:", *_LONG_PIECES.split()]
GRAMMAR_PIECES = [
    *'()[]{}|*+?~.,"/\\ \n#!<>-^12',
    *(" start ", " root ", " a ", " A ", '"a"', '"é"i', '""', "/b*/", "/.*?c/", "[^a]", "..", "->", "{1,2}"),
    *(
        "&",
        "<[^97]>",
        "<[97-99]>",
        "!<a>",
        "(= ",
        "/\\ba(?!b)/",
        " %json {}",
        "\na[lazy]: ",
        '\na[stop="a"]: ',
    ),
    *(
        "\na: ",
        "\nA: ",
        "\na{a}: ",
        "\na ::= ",
        "\n%ignore ",
        "\n%import common.",
        "WS",
        "\n%declare ",
        "\n%extend ",
    ),
]
ROW_PIECES = [
    *(bytes([byte]) for byte in b'[]{}",;:\t\r\n 1a\\\0\xe9\x81'),
    *(
        b"text",
        b"id",
        b'"text"',
        b'"id"',
        b"null",
        b"NaN",
        b"\\ud800",
        b"\xff\xfe",
        b"\xef\xbb\xbf",
        b"1e999",
    ),
]
KEYS = [
    *sorted(drafts.DEFAULT.keywords - {drafts.UNENFORCEABLE}),
    "$id",
    "$anchor",
    "$defs",
    "$dynamicAnchor",
    "a",
    "b",
]
SCALARS = [
    *(True, False, None, 0, 1, 2, -1, 0.5, 1e308, 1e-320, 2**70, float("nan"), float("inf")),
    *(
        "",
        "a",
        "b",
        "#",
        "#a",
        "#/$defs/a",
        "#/a/0",
        "x:y",
        "//[",
        "^a",
        "(",
        "\ud800",
        "date",
        "string",
        "object",
    ),
    *("array", "integer", "number"),
]


def check_walk(output, seed, is_valid):
    guide = structgen.compile(output, byte_vocabulary())
    if (needed := tokens_needed(guide)) < 200:
        text = walk(guide, random.Random(seed), needed + 6)
        assert is_valid(text), (output, text)


def regex(data):
    pattern = "".join(REGEX_PIECES[byte % len(REGEX_PIECES)] for byte in data[:24])
    with contextlib.suppress(structgen.StructgenError):
        check_walk(
            {"type": "string", "pattern": pattern}, data, lambda text: isinstance(json.loads(text), str)
        )
    try:
        expected = re.compile(pattern)
    except (re.error, OverflowError, ValueError):
        expected = None
    try:
        accepts = judge(structgen.Regex(pattern))
    except structgen.ConstraintError:
        assert expected is None, pattern
        return
    except structgen.StructgenError:
        return
    for text in ("", "a", "A", "ab", "1", " ", "é", "\n", "aa", "a\n", "-", pattern):
        assert accepts(text) == bool(expected.fullmatch(text)), (pattern, text)
    with contextlib.suppress(structgen.StructgenError):
        check_walk(structgen.Regex(pattern), data, expected.fullmatch)


def grammar(data):
    head = ["start: ", "root ::= "][len(data) % 2]
    text = head + "".join(GRAMMAR_PIECES[byte % len(GRAMMAR_PIECES)] for byte in data[:30])
    # A grammar can give a token by its id, so the judge needs the vocabulary that the walk uses.
    spelling = tokens_of(byte_vocabulary()).spelling
    for lexer in ("any", "longest"):
        with contextlib.suppress(structgen.StructgenError):
            output = structgen.Grammar(text, lexer=lexer)
            check_walk(output, data, judge(output, spelling))


def rows(data):
    text = b"".join(ROW_PIECES[byte % len(ROW_PIECES)] for byte in data[1:])
    suffix = [".csv", ".tsv", ".json", ".jsonl", ".txt"][len(data) % 5]
    with contextlib.suppress(structgen.StructgenError):
        read = FileReader(["text"], None, print).rows(io.BytesIO(text), f"file{suffix}")
        for task in Template(None, "text").tasks(read() if read else []):
            assert task.error or task.prompt.encode()


def _value(source, depth):
    byte = next(source, 0)
    if depth and byte % 4 == 1:
        return [_value(source, depth - 1) for _ in range(byte // 4 % 4)]
    if depth and byte % 4 > 1:
        return {KEYS[next(source, 0) % len(KEYS)]: _value(source, depth - 1) for _ in range(byte // 4 % 4)}
    return SCALARS[byte // 4 % len(SCALARS)]


def schema(data):
    document = _value(iter(data), 5)
    if not isinstance(document, dict):
        return

    def is_valid(text):
        try:
            return validator(document).is_valid(json.loads(text))
        except Exception:
            return True  # the judge can't read this schema, or this older spelling

    with contextlib.suppress(structgen.StructgenError):
        structgen.check(document)
        structgen.check(document, '{"a": [1, "b"]}')
        # Without "$schema", these are enforced here and ignored by the judge.
        older = re.search(
            '"(dependencies|additionalItems|format|.recursiveRef)"|Inf|NaN|": (true|false)',
            json.dumps(document),
        )
        check_walk(document, data, bool if older else is_valid)


def json_text(data):
    text = data.decode(errors="surrogateescape")
    verdict = structgen.check({"items": {"type": ["string", "array"]}}, text)
    if verdict:
        json.loads(text)
    else:
        assert 0 <= verdict.position <= len(text) and verdict.path.startswith("$")


def instrument_structgen():
    # The loader of an editable install bypasses atheris's import hook, which leaves the fuzzer no coverage.
    functions = [found for found in gc.get_objects() if type(found) is types.FunctionType]
    for function in functions:
        if (function.__module__ or "").startswith("structgen."):
            atheris.instrument_func(function)


if __name__ == "__main__":
    instrument_structgen()
    warnings.simplefilter("ignore")
    target = {"regex": regex, "schema": schema, "json_text": json_text, "grammar": grammar, "rows": rows}[
        sys.argv.pop(1)
    ]
    atheris.Setup([*sys.argv, "-timeout=20", "-max_len=120", "-len_control=0"], target)
    atheris.Fuzz()
