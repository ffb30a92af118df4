"""A model whose probabilities a test lays down, so that the right answer is known beforehand."""

import re

import numpy as np
import torch
from support import EOS, vocabulary_with

import structgen
from structgen.backends import table
from structgen.backends.connection import Connection
from structgen.decoding.forward import FeedResult
from structgen.decoding.scheduler import Scheduler
from structgen.decoding.torch_logits import TorchLogits
from structgen.generation.core import ModelCore
from structgen.prompts.prompter import Prompter

NULL = EOS + 1
# A token that no answer goes on with gets this probability, or a little more if it closes something.
NOISE = np.full(NULL + 1, 1e-9)
NOISE[[*b'"]}', EOS]] *= 2


class Script:
    """A tokenizer of bytes, and a model that means to write one of some answers, each with a weight.

    `answers` maps texts to their weights, or is a function from the prompt to such a map.
    """

    chat_template, has_chats, start_token = "", False, None
    noise = NOISE
    prompt_tokens_per_step, can_rewind, prefixes = None, True, None

    def __init__(self, answers):
        self.vocabulary = vocabulary_with(" null")
        self._answers = answers if callable(answers) else lambda prompt: answers
        self.prompts, self.feeds = [], 0

    def encode(self, text, add_special_tokens=False):
        pieces = re.findall(rb" null|.", text.encode(), re.DOTALL)
        return [NULL if piece == b" null" else piece[0] for piece in pieces]

    def _row(self, prompt, written):
        shares = np.zeros(len(self.vocabulary))
        for text, weight in self._answers(prompt).items():
            tokens = (*self.encode(text), EOS)
            if tokens[: len(written)] == written and len(tokens) > len(written):
                shares[tokens[len(written)]] += weight
        shares = shares / shares.sum() + self.noise if shares.any() else self.noise / self.noise.sum()
        return TorchLogits(torch.tensor(np.log(shares), dtype=torch.float32))

    def run(self, feeds):
        results = []
        for feed in feeds:
            self.feeds += 1
            read = (*(feed.past or ()), *feed.tokens)
            prompt = self.vocabulary.decode(read[: feed.prompt_length], show_special=True)
            if feed.past is None:
                self.prompts.append(prompt)
            ends = range(len(read) - feed.wanted + 1, len(read) + 1)
            results.append(
                FeedResult([self._row(prompt, read[feed.prompt_length : end]) for end in ends], read)
            )
        return results

    def rewind(self, past, length):
        return past[:length]


def scripted_model(answers):
    """A `Model` that follows a `Script`, which it has as `script`. One text stands for itself alone."""
    return model_of(Script({answers: 1} if isinstance(answers, str) else answers))


def model_of(script, context_window=4000, **connected):
    prompter = Prompter(script, script.vocabulary, context_window)
    connection = Connection("scripted", prompter, Scheduler(prompter, script, 4), **connected)
    model = structgen.Model(ModelCore(table.Backend("Script", None, {"logits", "logprobs"}), connection))
    model.script = script
    return model


def record_of(**properties):
    """The schema of an object with just these keys, all required, and with fixed whitespace."""
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return structgen.JsonSchema(schema | {"additionalProperties": False}, whitespace="spaced")
