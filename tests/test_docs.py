"""Runs the Python blocks of the README and the docs, and the examples."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from support import SMALL_MODEL

import structgen

ROOT = Path(__file__).parents[1]
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_code_runs_and_prints_what_it_says(page, model, monkeypatch, capsys):
    """A page's blocks are one program. A text block right after one is what that block prints."""
    real_load = structgen.load
    monkeypatch.setattr(structgen, "load", lambda name: model if name == SMALL_MODEL else real_load(name))
    names = {"__name__": "__main__"}
    for code, printed in re.findall(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", page.read_text(), re.S):
        exec(compile(code, str(page), "exec", dont_inherit=True), names)
        output = capsys.readouterr().out
        assert not printed or output == printed


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(example), SMALL_MODEL])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out.strip()


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
