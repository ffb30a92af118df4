"""Runs the README, the docs and the examples."""

import re
import runpy
import shlex
import shutil
import sys

import pytest
from pages import ROOT, run_page
from support import SMALL_MODEL

import structgen
from structgen.cli.main import main

MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# The tests of the server, of the drop-in engines and of Ray run these.
ELSEWHERE = ("server.md", "clients.md", "drop-in.md", "ray.md")


def cases(paths):
    hosts = {"vllm": pytest.mark.vllm, "llama-cpp": pytest.mark.llama_cpp}
    return [
        pytest.param(p, id=p.name, marks=[hosts[host] for host in hosts if host in p.name]) for p in paths
    ]


@pytest.fixture
def shared_models(request, model, tensorrt_driver, monkeypatch, tmp_path):
    """Each model is loaded once for all tests."""
    monkeypatch.chdir(tmp_path)
    real_load = structgen.load
    if "vllm" in request.node.name:
        model = request.getfixturevalue("vllm_model")
        monkeypatch.setattr("vllm.LLM", lambda *_, **__: model._core.connection.loop._llm)
    if "llama-cpp" in request.node.name:
        (tmp_path / "model.gguf").symlink_to(request.getfixturevalue("gguf_file"))

    def load(name, **options):
        is_shared = name == SMALL_MODEL and options.get("backend") != "tensorrt-llm"
        return model if is_shared else real_load(name, **options)

    monkeypatch.setattr(structgen, "load", load)


@pytest.mark.parametrize(
    "page", cases(p for p in MANUAL if "```python" in p.read_text() and p.name not in ELSEWHERE)
)
def test_a_page_s_code_runs_and_prints_what_it_says(page, shared_models, capsys):
    run_page(page, capsys)


@pytest.mark.parametrize("example", cases(sorted(ROOT.glob("examples/*.py"))))
def test_an_example_runs(example, shared_models, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(example), SMALL_MODEL])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out.strip()


def commands():
    blocks = [block for page in MANUAL for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)]
    lines = [line for block in blocks for line in block.replace("\\\n", "").splitlines()]
    return [line for line in lines if re.match("structgen (?!serve|.*--workers)", line)]


@pytest.mark.parametrize("command", commands())
def test_a_command_runs(command, shared_models):
    shutil.copytree(ROOT / "examples", "examples")
    arguments = shlex.split(command, comments=True)[1:]
    assert main(arguments + ["--model", SMALL_MODEL] * (arguments[0] != "check")) == 0


def test_links_between_pages_lead_somewhere():
    for page in MANUAL:
        for name, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], (
                    page.name,
                    anchor,
                )
