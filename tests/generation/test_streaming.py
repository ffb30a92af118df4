import asyncio
import json

import pydantic
import pytest
from tiny import tiny_model

import structgen
from structgen import Regex
from structgen.generation.call import Call

ADA = "Ada Lovelace was born in London in 1815. Who is described?"


class Person(pydantic.BaseModel):
    name: str = pydantic.Field(description="Given name and family name")
    birth_year: int = pydantic.Field(ge=1000, le=2100)


def test_pieces_never_split_a_character():
    assert list(tiny_model().stream([1], Regex("é{3}"), jump_forward=False, drafts=False)) == ["é"] * 3


def test_partial_values_end_in_the_validated_one(model):
    *partial, last = model.stream(ADA, Person, drafts=False)
    assert last == model.generate(ADA, Person) and len(partial) > 3
    assert all(isinstance(p, Person) and last.name.startswith(p.name or "") for p in partial)
    assert {p.birth_year for p in partial} == {None, last.birth_year}
    assert Person.model_validate_json("".join(model.stream(ADA, Person, as_text=True))) == last


def test_async_calls_share_the_batch_and_can_be_cancelled(monkeypatch):
    model, output, widths = tiny_model(), Regex("[abc]{200}"), []
    run = model._core.connection.loop.forward.run
    monkeypatch.setattr(
        model._core.connection.loop.forward, "run", lambda feeds: widths.append(len(feeds)) or run(feeds)
    )

    async def streamed():
        return "".join([piece async for piece in model.astream([2], output)])

    async def main():
        endless = asyncio.create_task(model.agenerate([1], max_tokens=2000, ignore_eos=True))
        texts = await asyncio.gather(model.agenerate([1], output), streamed())
        assert endless.cancel()
        with pytest.raises(asyncio.CancelledError):
            await endless
        return texts

    assert asyncio.run(main()) == model.batch([[1], [2]], output)
    assert max(widths) == 3 and len(widths) < 1900


def test_a_response_converts_to_and_from_a_plain_dict(model):
    [response] = model.respond(ADA, Person)
    data = json.loads(json.dumps(response.to_dict()))
    assert data["value"] == response.value.model_dump() and data["generated_length"] == len(data["logprobs"])
    assert structgen.Response.from_dict(data, Person) == response
    assert structgen.Response.from_dict(data).to_dict() == data
    with pytest.raises(structgen.UsageError, match="format 3"):
        structgen.Response.from_dict(data | {"version": 3})


def test_the_schema_is_shown_unless_that_is_turned_off(model):
    def prompt_for(prompt, **options):
        return model.vocabulary.decode(Call(model._core, Person, options).request(prompt).prompt)

    messages = [{"role": "system", "content": "Be exact."}, {"role": "user", "content": ADA}]
    assert "Given name and family name" in prompt_for(ADA) and "Given name" in prompt_for(messages)
    assert "schema" not in prompt_for(ADA, show_schema=False) and messages[1]["content"] == ADA


def test_a_long_batch_shows_progress_only_on_a_terminal(monkeypatch, capsys):
    import sys

    model = tiny_model()
    monkeypatch.setattr("structgen.generation.batch._PROGRESS_DELAY_SECONDS", 0)
    model.batch([[1]] * 3, Regex("a|b"))
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    model.batch([[1]] * 3, Regex("a|b"))
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_token": 5}, "Did you mean max_tokens"),
        ({"top_k": 5}, "Give a temperature"),
        ({"temperature": 1, "top_p": 2}, "top_p must be"),
        ({"temperature": 1, "beams": 2}, "not both"),
        ({"beams": 2}, "can't stream"),
        ({"stop": "a"}, "for free text"),
        ({"min_tokens": 9, "max_tokens": 5}, "above max_tokens"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(structgen.UsageError, match=message):
        tiny_model().stream([1], Regex("a"), **options)


def test_a_text_that_the_constraint_forbids_cannot_be_scored():
    with pytest.raises(structgen.UsageError, match="column 2"):
        tiny_model().score([1], "ab", Regex("a+"))
