import enum
from typing import Literal

import pytest
from scripted import scripted_model

import structgen


class Team(enum.Enum):
    BILLING = "billing"
    SHIPPING = "shipping"


def biased_model():
    """It says "billing" whatever the text, but less surely for a text about a parcel."""

    def answers(prompt):
        billing = 0.7 if "parcel" in prompt else 0.9
        return {'{"category": "billing"}': billing, '{"category": "shipping"}': 1 - billing}

    return scripted_model(answers)


def test_the_bias_toward_a_label_is_divided_out():
    labels, ratios = ["billing", "shipping"], [0.7 / 0.9, 0.3 / 0.1]
    plain = biased_model().classify("My parcel", labels, calibrate=False)
    assert plain == pytest.approx({"billing": 0.7, "shipping": 0.3}, abs=1e-4)
    shares = biased_model().classify("My parcel", labels)
    assert list(shares.values()) == pytest.approx([ratio / sum(ratios) for ratio in ratios], abs=1e-4)


def test_the_model_is_shown_the_labels_and_their_descriptions():
    model = biased_model()
    model.classify("My parcel", {"billing": "charges and refunds", "shipping": None})
    assert all("billing: charges and refunds" in prompt for prompt in model.script.prompts)


@pytest.mark.parametrize(
    ("choices", "best"),
    [
        (Literal["billing", "shipping"], "shipping"),
        (Team, Team.SHIPPING),
        ({Team.BILLING: "charges", Team.SHIPPING: "delivery"}, Team.SHIPPING),
    ],
)
def test_the_labels_may_be_a_literal_or_an_enum(choices, best):
    shares = biased_model().classify("My parcel", choices)
    assert max(shares, key=shares.get) == best


def test_many_texts_give_what_each_gives_alone():
    model, texts = biased_model(), ["My parcel", "My bill"] * 40
    alone = [model.classify(text, Team) for text in texts[:2]]
    assert model.classify(iter(texts), Team) == alone * 40
    assert model.classify([], Team) == []


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ("billing", "takes labels"),
        ([], "at least one"),
        ([1, 2], "not a string"),
        (Literal[1, "1"], "written alike"),
        ({"billing": 3}, "description"),
    ],
)
def test_bad_labels_are_refused(choices, message):
    with pytest.raises(structgen.UsageError, match=message):
        biased_model().classify("?", choices)
