"""The parts of the loop that other features build on: rewinding, the allowance, values and protocols."""

import dataclasses
import json
import math
import random
import re

import numpy as np
import pytest
from generators import seeds
from support import EOS, byte_vocabulary
from tiny import tiny_model

import structgen
from structgen import JsonSchema, Reasoning, Regex
from structgen.backends import table
from structgen.backends.connection import Connection
from structgen.decoding.forward import FeedResult
from structgen.decoding.group import Group
from structgen.decoding.output import Output
from structgen.decoding.request import Request
from structgen.decoding.scheduler import Scheduler
from structgen.decoding.text import OutputText
from structgen.generation.call import Call
from structgen.generation.core import ModelCore
from structgen.generation.submission import run_all
from structgen.prompts.prompter import Prompter

PATTERN = Regex("(?:[abc]{2}é?){6,9}")


def run_to_the_end(group, forward):
    while group.live:
        group.advance(forward.run(group.feeds()))
    return group.outputs()[0].fork()


@pytest.mark.parametrize("kind", ["llama", "mistral", "mamba", "t5"])
@pytest.mark.parametrize("length", [0, 1, 4])
def test_a_sequence_that_is_rewound_goes_on_as_it_did(kind, length):
    core = tiny_model(kind)._core
    forward, request = core.forward("a test"), Call(core, PATTERN, {"max_tokens": 12}).request([1, 2, 3])
    group = Group(request, core.prompter, forward)
    first = run_to_the_end(group, forward)
    group.sequences[0].rewind(length)
    assert group.live and group.sequences[0].output.token_ids == first.token_ids[:length]
    if kind == "llama":
        assert len(group.feeds()[0].tokens) == 1
    again = run_to_the_end(group, forward)
    assert (again.token_ids, again.text) == (first.token_ids, first.text)
    assert (again.finish_reason, again.overruled_at) == (first.finish_reason, first.overruled_at)
    assert [*again.logprobs, again.weight] == pytest.approx([*first.logprobs, first.weight], abs=1e-4)


@pytest.mark.parametrize("allowance", [1, 7, 40])
def test_prompts_share_a_step_s_allowance_while_others_keep_writing(allowance, monkeypatch):
    core, options = tiny_model(prefix_cache_bytes=0)._core, {"jump_forward": False, "drafts": False}
    forward, call = core.forward("a test"), Call(core, PATTERN, {"max_tokens": 20, **options})
    requests = [call.request(prompt) for prompt in ([1], [2, 3] * 30, [3, 1] * 20)]
    expected = [output.token_ids for [output] in run_all(core, requests)]
    steps, run = [], forward.run
    monkeypatch.setattr(forward, "prompt_tokens_per_step", allowance)
    monkeypatch.setattr(forward, "run", lambda feeds: steps.append(list(feeds)) or run(feeds))
    assert [output.token_ids for [output] in run_all(core, requests)] == expected

    def prompt_tokens(feed):
        return len(feed.tokens) if not feed.past or len(feed.past.slots) < feed.prompt_length else 0

    assert max(sum(map(prompt_tokens, feeds)) for feeds in steps) == allowance
    assert (steps[1][0].prompt_length, steps[1][0].wanted) == (1, 1)
    assert any(feed.wanted == 0 for feed in steps[1])


def output_for(constraint, **settings):
    vocabulary = byte_vocabulary()
    return Output(Request([0], structgen.compile(constraint, vocabulary), 500, **settings), vocabulary)


@pytest.mark.parametrize("thought", ["", '<think>{"no": 1</think>\n'])
def test_each_value_knows_its_tokens(thought):
    schema, text = JsonSchema({}), '{"a/b": [17, {"c": "x,\\"y"}], "d": true}'
    output = output_for(Reasoning(schema) if thought else schema)
    for byte in (thought + text).encode():
        output.take(byte)
    spans = {span.pointer: span for span in output.values().closed}
    for part, pointer in [("17", "/a~1b/0"), ('"x,\\"y"', "/a~1b/1/c"), ("true", "/d")]:
        span = spans[pointer]
        assert output.values().text(span.start, span.end) == part
        assert output.values().token_at(span.start) == len(thought) + text.index(part)
    output.rewind(len(thought) + text.index("17") + 1)
    assert [span.pointer for span in output.values().open] == ["", "/a~1b", "/a~1b/0"]
    assert output_for(Regex("a")).values() is None


@pytest.mark.parametrize("seed", seeds(30))
def test_the_text_equals_decoding_all_its_bytes_at_once(seed):
    rng, stops, drops_space = random.Random(seed), ("ab", "é b", "bbb"), seed % 2 == 0
    text, pieces, shown = OutputText(drops_space, stops), [], 0
    while text.stop_at is None and len(pieces) < 40:
        pieces.append(rng.choice([b"a", b" ", b" b", b"\xc3", b"\xa9", b"", b"cc", b"b"]))
        text.add(pieces[-1])
        if rng.random() < 0.2:
            pieces.pop()
            text.rewind(len(pieces))
        elif text.stop_at is None:
            shown = text.settled_length()
    data = b"".join(pieces)
    whole = (data.removeprefix(b" ") if drops_space else data).decode(errors="replace")
    assert text.whole() == re.split("|".join(stops), whole)[0] and shown <= len(text.whole())


@dataclasses.dataclass
class NumpyLogits:
    values: np.ndarray

    def masked(self, mask):
        values = self.values.copy()
        structgen.apply_mask(values, mask)
        return NumpyLogits(values)

    def normalized(self):
        return NumpyLogits(self.values - np.log(np.exp(self.values).sum()))

    def score_of(self, token):
        return float(self.values[token])

    def best_score(self):
        return float(self.values.max())

    def best_token(self):
        return int(self.values.argmax())

    def top(self, count):
        return [(int(token), self.score_of(token)) for token in np.argsort(-self.values)[:count]]


class Counter:
    """A tokenizer and a model without torch or Hugging Face. It likes the byte after the last one."""

    chat_template, has_chats, start_token = "", False, None
    prompt_tokens_per_step, can_rewind, prefixes = None, False, None

    def encode(self, text, add_special_tokens):
        return list(text.encode())

    def run(self, feeds):
        rows = 5 * np.eye(EOS + 2, EOS + 1, dtype=np.float32)
        wanted = [feed.tokens[len(feed.tokens) - feed.wanted :] for feed in feeds]
        return [FeedResult([NumpyLogits(rows[token + 1]) for token in tokens], ()) for tokens in wanted]


def counter_model(abilities):
    prompter = Prompter(Counter(), byte_vocabulary(), 100)
    connection = Connection("counter", prompter, Scheduler(prompter, Counter(), 4))
    return structgen.Model(ModelCore(table.Backend("Counter", None, abilities), connection))


def test_a_backend_needs_only_the_protocols():
    model = counter_model({"logits", "logprobs"})
    assert model.generate("3", Regex("[0-9]{3}")) == model.generate("3", Regex("[0-9]{3}"), beams=2) == "456"
    assert json.loads("".join(model.stream([48], JsonSchema({"enum": [123, 999]}), as_text=True))) == 123
    assert model.score("a", "b").logprobs[0] == pytest.approx(5 - math.log(math.exp(5) + EOS), abs=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.generate("a", beams=2),
        lambda model: model.score("a", "b"),
        lambda model: model.generate("a", Regex("a+"), min_tokens=2),
        lambda model: structgen.generate_steps(model, structgen.Greedy(), ["a"], [None]),
    ],
)
def test_what_a_backend_can_t_do_is_refused_before_it_is_queued(call, monkeypatch):
    monkeypatch.setattr(Scheduler, "work", lambda *_: pytest.fail("the request was queued"))
    with pytest.raises(
        structgen.UnsupportedError, match="does not run on Counter. It runs only on transformers"
    ):
        call(counter_model(set()))


def test_the_type_of_a_backend_s_name_lists_the_table():
    assert table.BackendName.__args__ == tuple(table.BACKENDS)
