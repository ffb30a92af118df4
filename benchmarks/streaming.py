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

    chat_template, has_chats, start_token = "", False, None
    prompt_tokens_per_step, can_rewind, prefixes = None, False, None

    def __init__(self, text):
        # The model is sure of each token. If it were not, the mask would seem to ban its wish, and repair
        # would start a search.
        self._tokens, self._rows = [*text.encode(), END], list(map(TorchLogits, 30 * torch.eye(END + 1)))

    def encode(self, text, add_special_tokens):
        return list(text.encode())

    def run(self, feeds):
        [feed] = feeds
        count = (feed.past or 0) + len(feed.tokens)
        end = count - feed.prompt_length + 1
        return [FeedResult([self._rows[token] for token in self._tokens[end - feed.wanted : end]], count)]


def seconds_to_stream(output, text):
    prompter = Prompter(Reciter(text), VOCABULARY, None)
    connection = Connection("reciter", prompter, Scheduler(prompter, Reciter(text), 1))
    model, times = structgen.Model(ModelCore(BACKENDS["transformers"], connection)), []
    written = "".join(model.stream([0], output, max_tokens=2 * len(text), as_text=True))
    assert written == text, "the output is not the whole text, so its time would mislead"
    for _ in range(RUNS):
        start = time.perf_counter()
        for _ in model.stream([0], output, max_tokens=2 * len(text)):
            pass
        times.append(time.perf_counter() - start)
    return min(times)


# The items and the words are numbered, because structgen would end a text that repeats as a loop.
def order(size):
    return json.dumps({"items": [{"name": f"Big lamp {n:03}", "price": 12.5} for n in range(size // 40)]})


def words(size):
    return "".join(f"Word {n:05}. " for n in range(size // 12))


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
