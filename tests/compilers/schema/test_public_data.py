"""Public schemas with instances that are labelled valid or invalid.

The variable STRUCTGEN_DATA names the folder with the data. Each line of a file there is a JSON object with a
name, a schema and its tests.
"""

import itertools
import json
import lzma
import os
from pathlib import Path

import pytest
from support import dumps, judge

import structgen


@pytest.mark.parametrize(("name", "share"), [("schema-suite.jsonl.xz", 0.98), ("maskbench.jsonl.xz", 0.98)])
def test_no_invalid_instance_is_accepted_and_nearly_all_schemas_are_exact(name, share):
    path = Path(os.environ.get("STRUCTGEN_DATA", ""), name)
    if not path.exists():
        pytest.skip(f"set STRUCTGEN_DATA to a folder that holds {name}")
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        cases = list(map(json.loads, itertools.islice(lines, 1500)))
    exact = 0
    for case in cases:
        try:
            accepts = judge(structgen.JsonSchema(case["schema"], key_order="any"))
        except structgen.StructgenError:
            continue
        wrong = [test for test in case["tests"] if accepts(dumps(test["data"])) != test["valid"]]
        assert all(test["valid"] for test in wrong), case["name"]
        if not wrong:
            exact += 1
    assert exact >= share * len(cases)
