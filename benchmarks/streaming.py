"""How the cost of a streamed call grows with the length of its output.

A stand-in for the model writes a given text at no cost, so the times are structgen's own: the loop, the
masks, the text and the partial values.
"""

import json
import time

import pydantic
import torch

import structgen
from structgen.backends.connection import Connection
from structgen.backends.table import BACKENDS
from structgen.decoding.forward import FeedResult
from structgen.decoding.scheduler import Scheduler
from structgen.decoding.torch_logits import TorchLogits
from structgen.generation.core import ModelCore
from structgen.prompts.prompter import Prompter

END, RUNS = 256, 5
VOCABULARY = structgen.Vocabulary([*(bytes([byte]) for byte in range(END)), None], END)


class Item(pydantic.BaseModel):
    name: str
    price: float


class Order(pydantic.BaseModel):
    items: list[Item]


class Reciter:
    """A tokenizer of single bytes, and a model that recites one text. Its past is a count of tokens."""

    chat_template, start_token = "", None
    prompt_tokens_per_step, can_rewind, prefixes = None, False, None

    def __init__(self, text):
        self._tokens, self._rows = [*text.encode(), END], list(map(TorchLogits, torch.eye(END + 1)))

    def encode(self, text, add_special_tokens):
        return list(text.encode())

    def run(self, feeds):
        [feed] = feeds
        count = (feed.past or 0) + len(feed.tokens)
        return [FeedResult([self._rows[self._tokens[count - feed.prompt_length]]], count)]


def seconds_to_stream(output, text):
    prompter = Prompter(Reciter(text), VOCABULARY, None)
    connection = Connection("reciter", prompter, Scheduler(prompter, Reciter(text), 1))
    model, times = structgen.Model(ModelCore(BACKENDS["transformers"], connection)), []
    for _ in range(RUNS):
        start = time.perf_counter()
        for _ in model.stream([0], output, max_tokens=2 * len(text)):
            pass
        times.append(time.perf_counter() - start)
    return min(times)


def order(size):
    return json.dumps({"items": [{"name": "A brass lamp", "price": 12.5}] * (size // 40)})


def words(size):
    return "Some words. " * (size // 12)


CASES = {
    "a list of objects": (Order, order),
    "one long string": (str, lambda size: json.dumps(words(size))),
    "a thought and a list": (
        structgen.Reasoning(Order),
        lambda size: f"<think>{words(size // 2)}</think>{order(size // 2)}",
    ),
    "free text beside tools": (structgen.Tools([Item]), words),
    "free text": (None, words),
}

if __name__ == "__main__":
    for name, (output, text_of) in CASES.items():
        short, long = (seconds_to_stream(output, text_of(size)) for size in (2400, 24_000))
        print(f"{name}: {short:.3f} s for 2,400 tokens, and {long / short:.1f} times that for 24,000")
