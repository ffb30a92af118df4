"""These tests extract on a real Ray cluster, which listens only on the loopback address."""

import json
from pathlib import Path

import pytest
from pages import run_page
from support import SMALL_MODEL

import structgen
from structgen.cli.main import main

SCHEMA = {"type": "string", "maxLength": 4}
ROWS = [{"id": number, "text": f"{number} " * (number % 7)} for number in range(40)]


@pytest.fixture(scope="module")
def ray(tmp_path_factory):
    import ray

    assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray would listen beyond loopback"

    # Without this file, Ray asks the clouds' metadata services where it is, even with statistics off.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        ray.init("local", num_cpus=3, include_dashboard=False, _node_ip_address="127.0.0.1")
    try:
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        yield ray
    finally:
        ray.shutdown()


@pytest.fixture(scope="module")
def expected(quick_model):
    return [record.to_dict() for record in structgen.extract(quick_model, ROWS, SCHEMA)]


def test_a_dataset_gains_the_records_of_one_machine(ray, quick_folder, expected):
    rows = ray.data.from_items(ROWS, override_num_blocks=4)
    found = structgen.extract_on_ray(quick_folder, rows, SCHEMA, workers=2).take_all()
    for row, given, record in zip(sorted(found, key=lambda row: row["id"]), ROWS, expected, strict=True):
        decoded = {
            name: json.loads(row.get(name) or "null")
            for name in ("value", "forced", "rejected", "confidence", "quotes", "conflicts")
        }
        assert row | decoded | {"settings": record["settings"], "kept": {}} == given | record


def test_the_manual_s_page(ray, quick_folder, monkeypatch, capsys):
    # The workers' home has no cache of models, so they are given a folder in place of the name.
    real = structgen.extract_on_ray
    monkeypatch.setattr(
        structgen, "extract_on_ray", lambda name, *a, **k: real({SMALL_MODEL: quick_folder}[name], *a, **k)
    )
    run_page("docs/ray.md", capsys)


def test_the_command_keeps_the_order(ray, quick_folder, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.json").write_text(json.dumps(ROWS))
    Path("schema.json").write_text(json.dumps(SCHEMA))
    flags = ["extract", "in.json", "--schema", "schema.json", "--out", "out.jsonl", "--workers"]
    assert main([*flags, "1", "--model", str(tmp_path)]) == 2
    assert "can't load the model" in capsys.readouterr().err
    assert main([*flags, "2", "--model", quick_folder]) == 0
    assert [json.loads(line) for line in Path("out.jsonl").read_bytes().splitlines()] == expected
