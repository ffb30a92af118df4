"""Measures the masks of a quote as its source grows, beside those of a plain string.

The source is made of Llama 3's word tokens, drawn by Zipf's law as words in prose are. Each first mask has a
new source, and includes reading it.
"""

import random
import statistics
import time

from cases import new_vocabulary, token_texts, tokens_of
from compare import print_table

import structgen

ROUNDS = 15
QUOTED_WORDS = 20


def prose(rng, characters):
    words = [text.decode() for text in token_texts() if text and text[:1] == b" " and text[1:].isalpha()]
    drawn = rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=characters // 3)
    return "".join(word + rng.choice([*[""] * 17, ",", ".", ".\n"]) for word in drawn)[:characters]


def times(vocabulary, string, source, is_field):
    """The µs of the first mask, of the median step after it, and of the slowest step."""
    quote = " ".join(source[len(source) // 2 :][:1000].split()[1 : QUOTED_WORDS + 1])
    schema = {"type": "object", "properties": {"a": string}, "required": ["a"]} if is_field else string
    mask, steps = vocabulary.new_mask(), []
    began = time.perf_counter()
    matcher = structgen.compile(structgen.JsonSchema(schema, source=source), vocabulary).matcher()
    matcher.fill_mask(mask)
    first = time.perf_counter() - began
    for token in tokens_of({"a": quote} if is_field else quote)[:-1]:
        began = time.perf_counter()
        assert matcher.advance(token)
        matcher.fill_mask(mask)
        steps.append(time.perf_counter() - began)
    return [1e6 * seconds for seconds in (first, statistics.median(steps), max(steps))]


def main():
    rng, vocabulary, rows = random.Random(0), new_vocabulary(), []
    strings = [{"type": "string"}, {"type": "string", "x-quote": True}]
    for characters in (10_000, 100_000, 1_000_000):
        sources = [prose(rng, characters) for _ in range(ROUNDS)]
        for is_field in (True, False):
            plain, quote = (
                [
                    statistics.median(own)
                    for own in zip(
                        *(times(vocabulary, string, source, is_field) for source in sources), strict=True
                    )
                ]
                for string in strings
            )
            label = f"{characters:,}, {'a field' if is_field else 'the whole output'}"
            rows.append(
                [
                    label,
                    f"{quote[0]:,.0f}",
                    f"{quote[0] / plain[0]:.1f}",
                    f"{quote[1]:.1f}",
                    f"{quote[2]:,.0f}",
                ]
            )
    print_table(
        ["characters", "first mask, µs", "times a plain string's", "median step, µs", "slowest step, µs"],
        rows,
    )


if __name__ == "__main__":
    main()
