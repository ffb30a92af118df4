"""Quotes in a model's calls: where the source comes from, and what comes back."""

import asyncio
import json
import pickle
from datetime import date
from decimal import Decimal
from typing import Annotated

import pydantic
import pytest
from scripted import scripted_model

import structgen
from structgen import JsonSchema, Quote, Quoted, Reasoning, Tools

TEXT = "Paid by Ann\nLee: 1.234 EUR."
ANSWER = '{"who": "Ann Lee", "total": "1.234"}'


class Payment(pydantic.BaseModel):
    who: Quote
    total: Quoted[Decimal]


def facts(payment):
    return payment.who, payment.who.start, payment.total.value, payment.total.ambiguous


def test_every_kind_of_call_quotes_its_prompt():
    model, wanted = scripted_model(ANSWER), ("Ann\nLee", 8, 1234, True)
    assert facts(model.generate(TEXT, Payment)) == wanted
    assert facts(asyncio.run(model.agenerate(TEXT, Payment))) == wanted
    assert facts(model.respond(TEXT, Payment)[0].value) == wanted
    assert [facts(payment)[1] for payment in model.batch([TEXT, f"So: {TEXT}"], Payment)] == [8, 12]
    *partials, last = model.stream(TEXT, Payment)
    assert facts(last) == wanted
    assert {partial.total for partial in partials} == {None}
    assert "Ann Lee" in [partial.who for partial in partials]
    assert model.score(TEXT, ANSWER, Payment).token_ids == model.respond(TEXT, Payment)[0].token_ids


def test_a_source_and_a_locale_can_be_given_in_the_call_or_in_the_schema():
    model, wanted = scripted_model(ANSWER), ("Ann\nLee", 8, 1234, False)
    guide = structgen.compile(JsonSchema(Payment, source=TEXT), model.vocabulary)
    assert facts(model.generate("Who?", Payment, source=TEXT, locale="de_DE")) == wanted
    assert facts(model.generate("Who?", JsonSchema(Payment, source=TEXT, locale="de_DE"))) == wanted
    assert facts(model.generate(TEXT, JsonSchema(Payment, locale="de_DE"))) == wanted
    assert facts(model.generate("Who?", guide, locale="de_DE")) == wanted
    assert model.generate(TEXT, Payment, locale="en_US").total.value == Decimal("1.234")


def test_a_value_that_is_not_in_the_source_cannot_be_written_and_is_reported():
    [response] = scripted_model('{"who": "Bob", "total": "1.234"}').respond(TEXT, Payment)
    assert TEXT[response.value.who.start : response.value.who.end] == response.value.who
    assert "/who" in response.forced


def test_a_retry_quotes_the_first_prompt_and_not_the_complaint():
    def check(quote):
        assert quote == "Lee", "Zed is wanted"
        return quote

    model = scripted_model(lambda prompt: {'"Zed"': 9, '"Lee"': 1} if "rejected" in prompt else {'"Ann"': 1})
    quote = model.generate(TEXT, Annotated[Quote, pydantic.AfterValidator(check)], retries=1)
    assert (quote, quote.start) == ("Lee", 12)


def test_a_stored_response_keeps_its_quotes_without_the_source():
    [response] = scripted_model(ANSWER).respond(TEXT, Payment, locale="de_DE")
    stored = json.loads(json.dumps(response.to_dict()))
    for copy in (structgen.Response.from_dict(stored, Payment), pickle.loads(pickle.dumps(response))):
        assert facts(copy.value) == ("Ann\nLee", 8, 1234, False)
        assert copy.to_dict() == stored


def test_quotes_work_after_a_thought_and_in_a_tool_s_arguments():
    thinking = scripted_model(f"<think>hm</think>{ANSWER}")
    assert thinking.generate(TEXT, Reasoning(Payment)).who.start == 8
    calling = scripted_model(f'{{"name": "Payment", "arguments": {ANSWER}}}')
    tools = Tools([Payment], "required")
    [response] = calling.respond(TEXT, tools, locale="de_DE")
    for reply in (response.value, structgen.Response.from_dict(response.to_dict(), tools).value):
        assert facts(reply.calls[0].arguments) == ("Ann\nLee", 8, 1234, False)


def test_a_required_value_that_the_source_lacks_is_refused_before_the_model_runs():
    model = scripted_model("null")
    with pytest.raises(structgen.UnsatisfiableError, match="nothing to quote"):
        model.generate("No day here.", Quoted[date])
    assert model.script.feeds == 0
    assert model.generate("No day here.", Quoted[date] | None) is None


def test_token_ids_have_no_text_to_quote():
    with pytest.raises(structgen.UsageError, match="Give source=text"):
        scripted_model('"a"').generate([97, 98], Quote)


@pytest.mark.parametrize("item", [Quote, str])
def test_a_set_ends_where_the_model_wants_only_a_repeat(item):
    model = scripted_model('["tumor 1", "cyst", "tumor 1", "cyst"]')
    [response] = model.respond("a cyst in tumor 1 (WT1)", set[item])
    assert (response.text, response.forced) == ('["tumor 1", "cyst"]', [""])
    assert "".join(model.stream("a cyst in tumor 1 (WT1)", set[item], as_text=True)) == response.text


def test_an_item_that_only_starts_like_an_earlier_one_is_kept():
    model = scripted_model('["tumor", "tumor 1"]')
    assert model.generate("a tumor 1", set[Quote]) == {"tumor", "tumor 1"}


def test_a_conversation_quotes_the_last_message_of_the_user(model):
    messages = [
        {"role": "system", "content": "Name the city."},
        {"role": "user", "content": "I live in Lima."},
        {"role": "assistant", "content": '"Lima"'},
        {"role": "user", "content": [{"type": "text", "text": "I live in Oslo."}]},
    ]
    quote = model.generate(messages, Quote, max_tokens=12, show_schema=False)
    assert "I live in Oslo."[quote.start : quote.end] == quote
    assert "Oslo" in quote
