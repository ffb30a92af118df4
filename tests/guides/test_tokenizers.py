"""Vocabularies of real tokenizers, judged by each tokenizer's own decoding."""

import functools
import json
import random
import shutil

import pytest
import sentencepiece
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from support import SMALL_MODEL, allowed, allowed_one_by_one, llama3, package_file, walk
from transformers import AutoTokenizer, LlamaTokenizer

import structgen
from structgen import Regex, Vocabulary

SCHEMA = {"type": "object", "properties": {"a": {"type": "string", "maxLength": 20}}, "required": ["a"]}
TEXT = '{"a": "naïve 🦀  日本\\n",\n  "b": [-12.5, null]}'


def mistral_model():
    return package_file("mistral_common", "data/tokenizer.model.v1")


def hub(name):
    tokenizer = AutoTokenizer.from_pretrained(name, clean_up_tokenization_spaces=False)
    return tokenizer, functools.partial(tokenizer.encode, add_special_tokens=False), tokenizer.decode


def converted_sentencepiece(folder):
    shutil.copy(mistral_model(), folder / "tokenizer.model")
    tokenizer = LlamaTokenizer.from_pretrained(folder)
    return tokenizer, functools.partial(tokenizer.encode, add_special_tokens=False), tokenizer.decode


def raw_sentencepiece(folder):
    tokenizer = sentencepiece.SentencePieceProcessor(str(mistral_model()))
    return tokenizer, tokenizer.encode, tokenizer.decode


def mistral(tokenizer):
    inner = tokenizer.instruct_tokenizer.tokenizer
    return tokenizer, functools.partial(inner.encode, bos=False, eos=False), inner.decode


def tiktoken_llama3(folder):
    encoding, _ = llama3()
    return encoding, encoding.encode, encoding.decode


TOKENIZERS = {
    "SmolLM2": lambda folder: hub(SMALL_MODEL),
    "GPT-2": lambda folder: hub("openai-community/gpt2"),
    "SentencePiece in transformers": converted_sentencepiece,
    "SentencePiece": raw_sentencepiece,
    "mistral-common v1": lambda folder: mistral(MistralTokenizer.v1()),
    "Tekken": lambda folder: mistral(MistralTokenizer.v3(is_tekken=True)),
    "Llama 3": tiktoken_llama3,
}


@pytest.mark.parametrize("name", TOKENIZERS)
def test_real_tokenizers(name, tmp_path):
    tokenizer, encode, decode = TOKENIZERS[name](tmp_path)
    vocabulary, rng = Vocabulary.from_tokenizer(tokenizer), random.Random(0)
    guide = structgen.compile(SCHEMA, vocabulary)
    matcher = guide.matcher()
    for at, token in enumerate(encode(TEXT)):
        assert token in allowed(matcher)
        assert at != 4 or allowed(matcher) == allowed_one_by_one(matcher)
        assert matcher.advance(token)
    assert allowed(matcher) == sorted(vocabulary.eos_token_ids)

    for pattern in ("(?s).{1,30}", " {0,2}x", "  [a-z]"):
        guide = structgen.compile(Regex(pattern), vocabulary)
        for _ in range(30):
            matcher, tokens = guide.matcher(8), []
            while not matcher.is_finished:
                tokens.append(rng.choice(allowed(matcher)))
                matcher.advance(tokens[-1])
            assert vocabulary.decode(tokens) == decode(tokens[:-1])
            assert structgen.check(Regex(pattern), decode(tokens[:-1]))


def test_added_tokens_are_text_and_special_ones_are_not():
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokenizer.add_tokens(["<new word>"])
    added, special = tokenizer.convert_tokens_to_ids(["<new word>", "<|im_start|>"])
    vocabulary = Vocabulary.from_tokenizer(tokenizer, eos_token_ids=[0, 2], size=50_000)
    tokens = allowed(structgen.compile(Regex(".*"), vocabulary).matcher())
    assert len(vocabulary) == 50_000 and max(tokens) == added
    assert special not in tokens and {0, 2} <= set(tokens)


def test_t5_cannot_spell_an_object_but_can_a_list_of_words():
    vocabulary = Vocabulary.from_tokenizer(AutoTokenizer.from_pretrained("google/flan-t5-small"))
    with pytest.raises(structgen.UnsatisfiableError, match="can't spell .* no token holds '{'"):
        structgen.compile(SCHEMA, vocabulary)
    guide = structgen.compile(list[str], vocabulary)
    for seed in range(5):
        assert isinstance(json.loads(walk(guide, random.Random(seed), 12)), list)


def test_a_tokenizer_whose_tokens_have_no_fixed_text_is_refused():
    from tokenizers import Tokenizer, decoders, models

    tokenizer = Tokenizer(models.WordPiece({"a": 0, "##b": 1, "[UNK]": 2}))
    tokenizer.decoder = decoders.WordPiece()
    with pytest.raises(structgen.ModelError, match="WordPiece"):
        Vocabulary.from_tokenizer(tokenizer, eos_token_ids=2)
    with pytest.raises(structgen.ModelError, match="can't read tokens from a str"):
        Vocabulary.from_tokenizer("gpt2")


@pytest.mark.parametrize(
    "arguments", [(["a"], [0]), ([b"a"], []), ([b"a"], [1]), ({b"a": 0}, [0]), (None, [0])]
)
def test_bad_vocabularies(arguments):
    with pytest.raises(structgen.UsageError):
        Vocabulary(*arguments)
