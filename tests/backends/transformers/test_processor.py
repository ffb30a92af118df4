import json
import pickle
import re
import warnings

import pytest
import torch
import transformers
from support import SMALL_MODEL

import structgen
from structgen import Choice, Regex, TransformersLogitsProcessor

PATTERN = r"[A-Z][a-z]{2,8} is \d{1,3}\."
PROMPTS = ["My name and age:", "Here is the name and the age of a famous person:"]


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMALL_MODEL, padding_side="left")


@pytest.fixture(scope="module")
def run(model, tokenizer):
    def run(processor, prompts=PROMPTS, **options):
        inputs = tokenizer(prompts, return_tensors="pt", padding=True)
        torch.manual_seed(0)
        options = {"max_new_tokens": 12, "do_sample": False, **options}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", structgen.BudgetWarning)
            output = model._core.connection.network.module.generate(
                **inputs, logits_processor=[processor], **options
            )
        rows = output[:, inputs["input_ids"].shape[1] :].tolist()
        assert all(tokenizer.eos_token_id in row for row in rows)
        return tokenizer.batch_decode(rows, skip_special_tokens=True)

    return run


@pytest.fixture(scope="module")
def processor(model):
    """One for all the tests: it must be reusable."""
    return TransformersLogitsProcessor(structgen.compile(Regex(PATTERN), model.vocabulary))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "temperature": 2.0, "num_return_sequences": 3},
        {"num_beams": 3, "num_return_sequences": 2},
        {"num_beams": 2, "do_sample": True},
        {"min_new_tokens": 12, "no_repeat_ngram_size": 1},
        {"max_new_tokens": 6},
    ],
    ids=str,
)
def test_decoding_modes(run, processor, options):
    texts = run(processor, **options)
    assert len(texts) == 2 * options.get("num_return_sequences", 1)
    assert all(re.fullmatch(PATTERN, text) for text in texts), texts


def test_left_padding_changes_nothing(run, processor):
    assert run(processor) == [run(processor, [prompt])[0] for prompt in PROMPTS]


def test_assisted_decoding_equals_greedy(model, run, processor):
    prompts = ["Anna is 31. Anna is 31. Tom is old. Say it again:"]
    config = model._core.connection.network.module.config.to_dict() | {"num_hidden_layers": 1}
    guesser = transformers.LlamaForCausalLM(transformers.LlamaConfig.from_dict(config))
    expected = run(processor, prompts)
    assert run(processor, prompts, prompt_lookup_num_tokens=4) == expected
    assert run(processor, prompts, assistant_model=guesser) == expected


def test_an_assistant_with_another_tokenizer(run, processor, tokenizer):
    assistant = {
        "assistant_model": transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2"),
        "assistant_tokenizer": transformers.AutoTokenizer.from_pretrained("openai-community/gpt2"),
    }
    assert run(processor, PROMPTS[:1], tokenizer=tokenizer, **assistant) == run(processor, PROMPTS[:1])


def test_a_prompt_that_is_the_last_call_s_output_starts_anew(model, processor, tokenizer):
    ids = tokenizer(PROMPTS[0], return_tensors="pt")["input_ids"]
    for _ in range(2):
        output = model._core.connection.network.module.generate(
            ids, logits_processor=[processor], max_new_tokens=20
        )
        assert re.fullmatch(PATTERN, tokenizer.decode(output[0, ids.shape[1] : -1]))
        ids = output


def test_a_guide_for_each_prompt(model, run):
    guides = [structgen.compile(Choice([word]), model.vocabulary) for word in ("one", "two")]
    processor = pickle.loads(pickle.dumps(TransformersLogitsProcessor(guides)))
    assert run(processor, do_sample=True, num_return_sequences=2) == ["one", "one", "two", "two"]


def test_the_call_s_limit_is_the_budget(model, tokenizer):
    schema = {"type": "object", "properties": {"story": {"type": "string"}}, "required": ["story"]}
    processor = TransformersLogitsProcessor(structgen.compile(schema, model.vocabulary))
    inputs = tokenizer(
        'A long story, as JSON: {"story": "Once upon a time, there was a"}\n', return_tensors="pt"
    )
    generate = model._core.connection.network.module.generate
    with pytest.warns(structgen.BudgetWarning):
        output = generate(**inputs, logits_processor=[processor], max_new_tokens=9)
    assert json.loads(model.vocabulary.decode(output[0, inputs["input_ids"].shape[1] :]))["story"]
    with pytest.raises(structgen.BudgetError):
        generate(**inputs, logits_processor=[processor], max_new_tokens=2)
    with pytest.raises(structgen.UsageError, match="eos_token_ids"):
        generate(**inputs, logits_processor=[processor], max_new_tokens=9, eos_token_id=[2, 198])


def test_in_a_loop_of_one_s_own(model):
    processor = TransformersLogitsProcessor(structgen.compile(Regex("a+!"), model.vocabulary), max_tokens=4)
    scores = torch.zeros(1, len(model.vocabulary) + 64)
    scores[0, model.vocabulary._table.ids[b"a"]] = 1
    for prompt in ([5, 6], [7], [5, 6]):
        ids = torch.tensor([prompt])
        with pytest.warns(structgen.BudgetWarning):
            for _ in range(4):
                ids = torch.cat([ids, processor(ids, scores).argmax(-1, keepdim=True)], 1)
        assert model.vocabulary.decode(ids[0, len(prompt) :]) == "aa!"
    assert scores.isfinite().all()


@pytest.mark.parametrize("beams", [1, 3])
def test_t5(beams):
    tokenizer = transformers.AutoTokenizer.from_pretrained("google/flan-t5-small")
    t5 = transformers.AutoModelForSeq2SeqLM.from_pretrained("google/flan-t5-small")
    guide = structgen.compile(
        Choice(["positive", "negative"]), structgen.Vocabulary.from_tokenizer(tokenizer)
    )
    prompts = [
        f"Is this review positive or negative? {text}" for text in ("I love it.", "It is awful and broken.")
    ]
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    output = t5.generate(**inputs, logits_processor=[TransformersLogitsProcessor(guide)], num_beams=beams)
    assert tokenizer.batch_decode(output, skip_special_tokens=True) == ["positive", "negative"]


def test_bart_starts_with_its_end_token_and_a_forced_one():
    sizes = dict.fromkeys(
        ["encoder_layers", "decoder_layers", "encoder_attention_heads", "decoder_attention_heads"], 1
    )
    bart = transformers.BartForConditionalGeneration(
        transformers.BartConfig(vocab_size=8, d_model=8, **sizes)
    ).eval()
    vocabulary = structgen.Vocabulary([None, None, None, b"a", b"b", b"c"], 2)
    processor = TransformersLogitsProcessor(structgen.compile(Regex("ab"), vocabulary))
    options = {"forced_bos_token_id": 0, "min_length": 8, "max_new_tokens": 9, "num_beams": 2}
    assert bart.generate(torch.tensor([[0, 3, 2]]), logits_processor=[processor], **options).tolist() == [
        [2, 0, 3, 4, 2]
    ]
