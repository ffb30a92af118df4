import re
import subprocess
import sys

import pydantic
import pytest

import structgen
from structgen import Choice, Regex

ADA = "Ada Lovelace was born in London in 1815. Who is described?"
# The small model takes the year from this, but not from the sentence above.
RECORD = "Name: Ada Lovelace. Birth year: 1815. Copy this as JSON."


class Person(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=30)
    birth_year: int = pydantic.Field(ge=1000, le=2100)


def test_a_typed_call(model):
    assert model.generate(RECORD, Person) == Person(name="Ada Lovelace", birth_year=1815)


def test_prompts_as_text_messages_or_tokens_are_alike(model):
    messages = [{"role": "user", "content": ADA}]
    tokens = model._core.prompter._tokenizer._tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_dict=True
    )
    output = Regex(r"[A-Za-z ]{12}")
    assert len(set(model.batch([ADA, messages, tokens["input_ids"]], output))) == 1


def test_a_batch_keeps_its_order(model):
    prompts = [
        f"The secret number is {number}. What is the secret number?" + " Tell me." * number
        for number in (7, 2, 5)
    ]
    assert model.batch(prompts, Choice(["2", "5", "7"])) == [
        model.generate(p, Choice(["2", "5", "7"])) for p in prompts
    ]
    assert model.batch([], int) == []


def test_a_seed_repeats_a_sample(model):
    def sample(seed):
        return model.generate("A password:", Regex("[a-z]{12}"), temperature=1.5, seed=seed)

    assert sample(1) == sample(1) != sample(2)


def test_a_forced_ending_is_valid_and_warns(model):
    class Story(pydantic.BaseModel):
        story: str
        moral: str

    with pytest.warns(structgen.BudgetWarning, match="max_tokens=14") as caught:
        assert isinstance(model.generate("Tell a very long story.", Story, max_tokens=14), Story)
    assert caught[0].filename == __file__
    with pytest.raises(structgen.BudgetError):
        model.generate("Tell a story.", Story, max_tokens=3)


def test_a_validator_s_rejection_carries_the_text(model):
    class Nobody(Person):
        @pydantic.field_validator("name")
        @classmethod
        def refuse(cls, name):
            raise ValueError("not on the list")

    with pytest.raises(structgen.OutputError, match="not on the list") as raised:
        model.generate(RECORD, Nobody)
    assert Person.model_validate_json(raised.value.text) == Person(name="Ada Lovelace", birth_year=1815)


def test_nothing_is_truncated(model):
    with pytest.raises(structgen.ContextLengthExceededError, match="8190 tokens .* 10 .* holds 8192"):
        model.generate([5] * 8190, int, max_tokens=10)


def test_an_encoder_decoder_model():
    t5 = structgen.load("google/flan-t5-small")
    assert re.fullmatch(r"\d+", t5.generate("How many legs has a dog?", Regex(r"[0-9]{1,3}")))
    with pytest.raises(structgen.UsageError, match="no chat template"):
        t5.generate([{"role": "user", "content": "Hi"}], int)


@pytest.mark.parametrize(
    "arguments",
    [
        {"prompt": None},
        {"prompt": []},
        {"prompt": [10**9]},
        {"output": "[a-z]"},
        {"max_tokens": 0},
        {"temperature": -1},
    ],
    ids=str,
)
def test_bad_arguments(model, arguments):
    with pytest.raises(structgen.UsageError):
        model.generate(**{"prompt": "Hi", "output": int, **arguments})


def test_importing_structgen_loads_no_host():
    code = "import sys, structgen; print(*{'torch', 'transformers', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


def test_type_checkers_know_the_result(tmp_path):
    from mypy import api

    code = "import structgen\nm = structgen.load('x')\n"
    code += "reveal_type(m.generate('', int))\nreveal_type(m.batch([''], int))"
    report = api.run(["-c", code, "--config-file=", "--follow-imports=silent", "--no-site-packages"])[0]
    assert re.findall(r'is "(.*)"', report.replace("builtins.", "")) == ["int", "list[int]"]
