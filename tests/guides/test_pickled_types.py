"""A pickled guide keeps its Python type where that can be imported, and says so where it can't."""

import datetime
import pickle

import pydantic
import pytest

import structgen


@pytest.mark.parametrize("wrap", [lambda kind: kind, lambda kind: structgen.Reasoning(kind, max_tokens=2)])
def test_a_pickled_guide_keeps_its_type(quick_model, wrap):
    guide = pickle.loads(pickle.dumps(structgen.compile(wrap(datetime.date), quick_model.vocabulary)))
    assert isinstance(quick_model.respond("When?", guide)[0].value, datetime.date)


def test_a_type_that_can_t_be_pickled_leaves_its_schema_and_a_warning(quick_model):
    class Local(pydantic.BaseModel):
        yes: bool

    guide = structgen.compile(Local, quick_model.vocabulary)
    for _ in range(2):
        guide = pickle.loads(pickle.dumps(guide))
        with pytest.warns(UserWarning, match="without its Python type"):
            assert list(quick_model.respond("Yes?", guide)[0].value) == ["yes"]
