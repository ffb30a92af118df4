"""These tests extract on a real Ray cluster, which listens only on the loopback address."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal

import pydantic
import pytest
from pages import run_page
from support import SMALL_MODEL

import structgen
from structgen.cli.main import main
from structgen.extraction.ray_workers import worker_options

pytestmark = pytest.mark.ray

SCHEMA = {"type": "string", "maxLength": 4}
ROWS = [{"id": number, "text": f"{number} " * (number % 7)} for number in range(40)]


@pytest.fixture(scope="module")
def ray(tmp_path_factory):
    """Two nodes declare a GPU each, which this machine need not have. The driver's node has none."""
    import ray
    from ray.cluster_utils import Cluster

    assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray would listen beyond loopback"

    # Without this file, Ray asks the clouds' metadata services where it is, even with statistics off.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        node = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "object_store_memory": 10**8}
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, **node})
        for _ in range(2):
            cluster.add_node(num_cpus=2, num_gpus=1, **node)
        ray.init(cluster.address, _node_ip_address="127.0.0.1")
    try:
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 3
        yield ray
    finally:
        ray.shutdown()
        cluster.shutdown()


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


def test_a_worker_has_a_gpu_of_its_own_and_the_dataset_keeps_its_columns(ray, quick_folder):
    def place(value: str):
        return f"{ray.get_gpu_ids()} {os.environ['CUDA_VISIBLE_DEVICES']}"

    rows = ray.data.from_items([{"text": "a", "value": 7, "error": "mine"}])
    output = Annotated[Literal["x"], pydantic.AfterValidator(place)]
    own = {"compute": ray.data.ActorPoolStrategy(min_size=1, max_size=5)}
    [row] = structgen.extract_on_ray(quick_folder, rows, output, ray_options=own).take_all()
    assert (row["value"], row["error"], row["structgen.error"]) == (7, "mine", None)
    assert row["structgen.value"].replace("'", "") == '"[0] 0"'


def test_a_row_that_kills_its_worker_is_not_tried_for_ever(ray, quick_folder):
    output = Annotated[Literal["x"], pydantic.AfterValidator(lambda value: os._exit(1))]
    rows = ray.data.from_items([{"text": "a"}])
    with pytest.raises(ray.exceptions.RayError):
        structgen.extract_on_ray(quick_folder, rows, output, ray_options={"max_restarts": 1}).take_all()


@pytest.mark.parametrize(
    ("workers", "load_options", "size"),
    [
        (2, {}, (1, 1)),
        (1, {"device": "cpu"}, (2, 0)),
        (2, {"backend": "llama.cpp"}, (2, 0)),
        (3, {"device": "cpu"}, (1, 0)),
        (3, {}, None),
        (1, {"backend": "vllm", "tensor_parallel_size": 2}, None),
    ],
)
def test_a_worker_fits_on_one_node(ray, workers, load_options, size):
    if size is None:
        with pytest.raises(structgen.ModelError, match=f"not {workers}. Each needs"):
            worker_options(ray, workers, load_options, {}, shares_cpus=True)
        return
    options = worker_options(ray, workers, load_options, {}, shares_cpus=True)
    assert options == {"num_cpus": size[0], "num_gpus": size[1], "max_restarts": 2, "max_task_retries": 2}


def test_nodes_that_an_autoscaler_may_add_count(ray, monkeypatch):
    from ray.core.generated.autoscaler_pb2 import ClusterConfig, NodeGroupConfig

    config = ClusterConfig(node_group_configs=[NodeGroupConfig(resources={"CPU": 8, "GPU": 4}, max_count=3)])
    monkeypatch.setattr(ray._private.state.state, "get_cluster_config", lambda: config)
    assert worker_options(ray, 6, {"tensor_parallel_size": 2}, {})["num_gpus"] == 2
    with pytest.raises(structgen.ModelError, match="room for 12 workers"):
        worker_options(ray, 13, {}, {})
