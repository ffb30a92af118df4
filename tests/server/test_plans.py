"""What the server asks of the loop."""

import asyncio

from scripted import scripted_model

from structgen.server.bodies import CompletionBody
from structgen.server.plans import Planner


def test_no_client_s_values_become_another_s_drafts():
    planner = Planner(scripted_model("Hi")._core, None, None, True, None)
    plan = asyncio.run(planner.plan(CompletionBody(model="any", prompt=["a", "b"], n=2)))
    assert [request.shares_history for request in plan.requests] == [False] * 4
