"""Structural tags, whose verdicts are compared with XGrammar's own."""

import json
import pickle
import random

import pytest
from generators import seeds
from support import (
    EOS,
    SINGLE_BYTES,
    allowed,
    allowed_one_by_one,
    judge,
    tokens_needed,
    vocabulary_with,
    walk,
)

import structgen
from structgen import StructuralTag

xgrammar = pytest.importorskip("xgrammar")
MODELS = list(xgrammar.builtin_structural_tag._structural_tag_registry)
INNER = {"type": "object", "properties": {"on": {"type": "boolean"}}, "additionalProperties": False}
SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "unit": {"enum": ["C", "F"]},
        "days": {"type": "array", "items": {"type": "integer"}},
        "inner": INNER,
    },
    "required": ["city"],
}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in ("get", "get_all")
]
TEXT = {"type": "any_text"}
PRINTABLE = [*range(32, 127), 10]


def const(value):
    return {"type": "const_string", "value": value}


def tag(begin, content, end):
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def words_of(data):
    """Each string of a tag, so that a walk can write a whole marker by chance."""
    if isinstance(data, dict | list):
        return {
            word for part in (data.values() if isinstance(data, dict) else data) for word in words_of(part)
        }
    return {data} if isinstance(data, str) and len(data.strip()) > 1 else set()


class Both:
    """One tag in both engines, over one vocabulary."""

    def __init__(self, data):
        self.words = sorted(word.encode() for word in words_of(data))
        self.guide = structgen.compile(StructuralTag(data), vocabulary_with(*self.words))
        self.accepts = judge(StructuralTag(data))
        info = xgrammar.TokenizerInfo([*SINGLE_BYTES, b"", *self.words], stop_token_ids=[EOS])
        self.compiled = xgrammar.GrammarCompiler(info, max_threads=1).compile_structural_tag(json.dumps(data))

    def they_accept(self, text):
        matcher = xgrammar.GrammarMatcher(self.compiled)
        return matcher.accept_string(text) and matcher.accept_token(EOS)

    def walk(self, matcher, advance, rng):
        """A text that one engine allows. It avoids blanks, since only structgen bounds those."""
        tokens = [*PRINTABLE, *range(EOS + 1, EOS + 1 + len(self.words))]
        text = b""
        for _ in range(400):
            if rng.random() < 0.08 and advance(matcher, EOS):
                return text.decode()
            marks = rng.sample([*b'<"}]', *tokens[len(PRINTABLE) :]], 6) if rng.random() < 0.5 else []
            options = [
                *marks,
                *rng.sample(tokens[1 : len(PRINTABLE) - 1], len(PRINTABLE) - 2),
                *tokens,
                *range(128, 256),
            ]
            token = next((token for token in options if advance(matcher, token)), None)
            if token is None:
                return text.decode() if advance(matcher, EOS) else None
            text += bytes([token]) if token < EOS else self.words[token - EOS - 1]
        return None

    def our_walk(self, rng):
        return self.walk(self.guide.matcher(tokens_needed(self.guide) + 90), structgen.Matcher.advance, rng)

    def their_walk(self, rng):
        return self.walk(xgrammar.GrammarMatcher(self.compiled), xgrammar.GrammarMatcher.accept_token, rng)


@pytest.mark.parametrize("choice", ["auto", "required"])
@pytest.mark.parametrize("model", MODELS)
def test_each_built_in_format_has_xgrammar_s_verdicts(model, choice):
    data = xgrammar.get_model_structural_tag(model, TOOLS, choice, reasoning=choice == "auto").model_dump()
    both = Both(data)
    for seed in seeds(6):
        rng = random.Random(seed)
        ours = both.our_walk(rng)
        assert both.they_accept(ours), ours
        for _ in range(10):
            at = rng.randrange(len(ours) + 1)
            changed = ours[:at] + rng.choice(["", "x", '"', "<", "1"]) + ours[at + rng.randrange(3) :]
            assert both.accepts(changed) == both.they_accept(changed), changed
        theirs = both.their_walk(rng)
        # XGrammar allows an escape for half of a character.
        assert theirs is None or "\\ud" in theirs.lower() or both.accepts(theirs), theirs


AB = [tag("<a>", {"type": "regex", "pattern": "[0-9]+"}, "</a>"), tag("<ab>", TEXT, ["</b>", ";"])]


@pytest.mark.parametrize(
    "form",
    [
        *(
            {"type": kind, "tags": AB, "at_least_one": one, "stop_after_first": first, **more}
            for kind, more in [
                ("triggered_tags", {"triggers": ["<a"]}),
                ("tags_with_separator", {"separator": ","}),
            ]
            for one in (False, True)
            for first in (False, True)
        ),
        {"type": "triggered_tags", "triggers": ["[["], "tags": [tag("[[", const("1"), "]]")]},
        {"type": "dispatch", "rules": [["x=", const("1")], ["y=", const("2")]], "excludes": ["z"]},
        {"type": "dispatch", "rules": [["x=", const("1")]], "loop": False},
        {
            "type": "repeat",
            "min": 2,
            "max": 3,
            "content": {"type": "or", "elements": [const("ab"), const("c")]},
        },
        {
            "type": "sequence",
            "elements": [{"type": kind, "content": const(kind)} for kind in ("optional", "plus")],
        },
        tag("<t>", {"type": "any_text", "max_chars": 4, "excludes": ["x"]}, "</t>"),
        {"type": "grammar", "grammar": 'root ::= "(" root ")" | [0-9]'},
        {"type": "json_schema", "json_schema": {"type": "string"}, "excludes": ["ab"]},
    ],
)
def test_each_kind_of_format_has_xgrammar_s_verdicts(form):
    both, verdicts = Both({"type": "structural_tag", "format": form}), set()
    pieces = [*words_of(form), *'[[[1]]x=2zc,;"()']
    for seed in seeds(30):
        rng = random.Random(seed)
        ours = both.our_walk(rng)
        at = rng.randrange(len(ours) + 1)
        for text in (ours, ours[:at] + rng.choice(sorted(pieces)) + ours[at:], both.their_walk(rng) or ""):
            verdicts.add(both.accepts(text))
            assert both.accepts(text) == both.they_accept(text), text
    assert True in verdicts


def test_the_legacy_shape_and_each_way_to_give_a_tag():
    legacy = {"structures": [{"begin": "<f>", "schema": INNER, "end": "</f>"}], "triggers": ["<f"]}
    items = [xgrammar.StructuralTagItem(**item) for item in legacy["structures"]]
    theirs = xgrammar.StructuralTag.from_legacy_structural_tag(items, legacy["triggers"])
    for given in (legacy, json.dumps(legacy), theirs):
        accepts = judge(pickle.loads(pickle.dumps(StructuralTag(given))))
        texts = ['a<f>{"on": true}</f>b', "a", '<f>{"on": 1}</f>', "<fx"]
        assert list(map(accepts, texts)) == [True, True, False, False]


HARMONY = [
    "<|call|>",
    "<|return|>",
    "<|channel|>",
    "<|message|>",
    "<|start|>",
    "<|end|>",
    "<|constrain|>",
    "<|x|>",
]


def test_special_tokens_are_tokens_and_an_end_token_ends_the_output():
    specials = {name: EOS + number for number, name in enumerate(HARMONY)}
    vocabulary = structgen.Vocabulary([*SINGLE_BYTES, *[None] * 9], [EOS, EOS + 1], special_tokens=specials)
    data = xgrammar.get_model_structural_tag("harmony", TOOLS)
    guide = structgen.compile(StructuralTag(data), vocabulary)

    def after(*pieces):
        matcher = guide.matcher()
        assert all(
            matcher.advance(t) for p in pieces for t in ([specials[p]] if p in specials else p.encode())
        )
        return allowed(matcher)

    assert ord("<") not in after()
    call = [
        "<|channel|>",
        "commentary to=functions.get",
        "<|constrain|>",
        "json",
        "<|message|>",
        '{"city": ""}',
    ]
    assert after(*call) == [EOS, EOS + 1]
    in_text = after("<|channel|>", "final", "<|message|>", "Hi")
    assert {EOS, specials["<|end|>"], specials["<|x|>"]} <= {*in_text} and EOS + 8 not in in_text

    def has_the_naive_mask(matcher, options):
        assert options == allowed_one_by_one(matcher)

    for seed in seeds(5):
        walk(guide, random.Random(seed), 60, has_the_naive_mask)


def test_markers_may_be_given_as_tokens():
    data = xgrammar.get_model_structural_tag("glm_4_7", TOOLS, "required", token_markers=True)
    names = [
        "<think>",
        "</think>",
        "<tool_call>",
        "</tool_call>",
        "<arg_key>",
        "</arg_key>",
        "<arg_value>",
        "</arg_value>",
    ]
    specials = {name: EOS + 1 + number for number, name in enumerate(names)}
    vocabulary = structgen.Vocabulary([*SINGLE_BYTES, *[None] * 9], EOS, special_tokens=specials)
    guide, plain = (
        structgen.compile(StructuralTag(data), vocabulary),
        Both(xgrammar.get_model_structural_tag("glm_4_7", TOOLS, "required").model_dump()),
    )
    texts = [walk(guide, random.Random(seed), 80) for seed in seeds(10)]
    assert all(map(plain.they_accept, texts)) and any("<tool_call>" in text for text in texts)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("{", "is not JSON"),
        ({"type": "structural_tag"}, 'has the key "format"'),
        ({"format": {"type": "nope"}}, "at #/format: there is no format of the type 'nope'"),
        (
            {"format": {"type": "or", "elements": [{"type": "regex"}]}},
            '#/format/elements/0: "pattern" is missing',
        ),
        ({"format": {"type": "any_text", "max_tokens": 5}}, '"max_tokens" can\'t be enforced'),
        ({"format": {"type": "exclude_token"}}, 'Use "any_tokens"'),
        ({"format": {"type": "json_schema", "json_schema": {}, "style": "x"}}, "the style 'x'"),
        (
            {"format": tag("a", {"type": "json_schema", "json_schema": {"type": 1}}, "b")},
            "#/format/content: ",
        ),
        (
            {"structures": [{"begin": "a", "schema": {}, "end": "b"}], "triggers": ["c"]},
            "one of the triggers",
        ),
        (
            {"structures": [{"begin": "\ud800", "schema": {}, "end": "b"}], "triggers": ["\ud800"]},
            "must list texts",
        ),
    ],
)
def test_a_bad_tag_is_refused_with_its_place(given, message):
    with pytest.raises(structgen.StructgenError, match=message):
        structgen.check(StructuralTag(given))
