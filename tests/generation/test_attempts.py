"""Retries, and the context of validators."""

import asyncio
import json

import pydantic
import pytest
from scripted import scripted_model

import structgen
from structgen.generation.attempts import Attempts
from structgen.generation.call import Call


class Order(pydantic.BaseModel):
    quantity: int

    @pydantic.field_validator("quantity")
    @classmethod
    def in_stock(cls, quantity, info):
        most = (info.context or {}).get("stock", 1)
        if quantity > most:
            raise ValueError(f"only {most} in stock")
        return quantity


def haggler():
    """A model that asks for 3, and for one fewer after each rejection."""
    return scripted_model(lambda prompt: {json.dumps({"quantity": 3 - prompt.count("in stock")}): 1})


CALLS = {
    "generate": lambda model, **options: model.generate("Buy.", Order, **options),
    "agenerate": lambda model, **options: asyncio.run(model.agenerate("Buy.", Order, **options)),
    "batch": lambda model, **options: model.batch(["Buy.", "Buy more."], Order, **options)[1],
    "respond": lambda model, **options: model.respond("Buy.", Order, n=2, **options)[1].value,
}


@pytest.mark.parametrize("call", CALLS)
def test_the_model_is_told_what_was_wrong_and_tries_again(call):
    model = haggler()
    assert CALLS[call](model, retries=5).quantity == 1
    assert '{"quantity": 2}' in model.script.prompts[-1]
    assert "quantity: only 1 in stock" in model.script.prompts[-1]
    assert CALLS[call](haggler(), retries=1, context={"stock": 2}).quantity == 2


@pytest.mark.parametrize("call", CALLS)
def test_the_last_error_has_all_the_attempts(call):
    with pytest.raises(structgen.OutputError, match=r"(?s)Attempt 1.*Attempt 2") as caught:
        CALLS[call](haggler(), retries=1)
    assert [json.loads(attempt.text)["quantity"] for attempt in caught.value.attempts] == [3, 2]


def test_a_record_keeps_the_value_that_was_rejected():
    [failed] = structgen.extract(haggler(), ["Buy."], Order, retries=1)
    assert (failed.value, failed.to_dict()["rejected"]) == (None, {"quantity": 2})
    [mended] = structgen.extract(haggler(), ["Buy."], Order, retries=2)
    assert (mended.value.quantity, mended.rejected, mended.error) == (1, None, None)


def test_a_chat_model_gets_its_answer_and_the_complaint_as_turns(quick_model):
    class Never(pydantic.BaseModel):
        answer: bool

        @pydantic.model_validator(mode="after")
        def refuse(self):
            raise ValueError("say otherwise")

    output = structgen.JsonSchema(Never, whitespace="spaced")
    attempts = Attempts(quick_model._core, Call(quick_model._core, output, {"retries": 1}), "Well?")
    with pytest.raises(structgen.OutputError) as caught:
        quick_model.generate("Well?", output)
    shown = quick_model.vocabulary.decode(attempts.retry(caught.value).prompt, show_special=True)
    answer = f"<|im_start|>assistant\n{caught.value.text}\n<|im_start|>user\n"
    assert f"{answer}That answer was rejected:\nsay otherwise" in shown


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.generate("?", Order, retries=-1), "retries"),
        (lambda model: model.generate([1, 2], Order, retries=1), "not token ids"),
        (lambda model: model.stream("?", Order, retries=1), "takes no retries"),
    ],
)
def test_retries_that_can_t_work_are_refused(call, message):
    with pytest.raises(structgen.UsageError, match=message):
        call(haggler())
