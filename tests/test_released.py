"""The two promises to users: what a release stored still opens, and what it named still works.

Each folder of `released` was written by the release at that commit. Never edit one.
"""

import json
import pickle
import re
import shutil
from pathlib import Path

import pytest
from support import SMALL_MODEL, accepts, byte_vocabulary
from test_public_api import surface

import structgen
from structgen.cli.main import main
from structgen.hooks import wire

RELEASES = sorted(path for path in Path(__file__).with_name("released").iterdir() if path.is_dir())
_CALL = re.compile(r"([\w.]+)\((.*)\)")
_FLAG = re.compile(r"(structgen \S+ \S+)(?: \{(.*)\})?( = .*)?")


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


def test_pickles_open(release):
    vocabulary, stored = pickle.loads((release / "objects.pickle").read_bytes())
    assert stored and isinstance(vocabulary, structgen.Vocabulary)
    for output, guide, good, bad in stored:
        assert structgen.check(output, good) and not structgen.check(output, bad), output
        assert accepts(guide, good) and not accepts(guide, bad), output


def test_a_response_opens_whole(release):
    stored = json.loads((release / "response.json").read_text())
    written_again = structgen.Response.from_dict(stored).to_dict()
    del stored["version"]
    assert {key: written_again[key] for key in stored} == stored


def test_the_strings_of_vllm_args_open(release):
    stored = json.loads((release / "vllm_args.json").read_text())
    assert stored
    for text, good, bad in stored:
        guide = wire.guide_from(text, byte_vocabulary())
        assert accepts(guide, good) and not accepts(guide, bad), text


def test_a_stopped_extraction_resumes(release, model, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(release, tmp_path / "run"))
    monkeypatch.setattr(structgen, "load", lambda name, **options: {SMALL_MODEL: model}[name])
    flags = ["--schema", "schema.json", "--out", "out.jsonl", "--model", SMALL_MODEL, "--max-tokens", "20"]
    assert main(["extract", "in.csv", *flags]) == 0
    table = Path("out.jsonl").read_text()
    assert table.startswith((release / "out.jsonl").read_text())
    assert [json.loads(line)["id"] for line in table.splitlines()] == ["a", "b", "c"]


def takes_the_same_calls(released, current):
    """Whether the parameters are the same, apart from new optional ones that move no positional one."""
    added = [parameter for parameter in current if parameter not in released]
    positional = released[: released.index("*")] if "*" in released else released
    return (
        [parameter for parameter in current if parameter in released] == released
        and all("=" in parameter or parameter.startswith("*") for parameter in added)
        and all(current[at] == name for at, name in enumerate(positional) if not name.startswith("**"))
    )


def is_kept(released, current):
    """Whether a line of today's public API keeps the promise that a released line made."""
    if (old := _CALL.fullmatch(released)) and (new := _CALL.fullmatch(current)):
        return old[1] == new[1] and takes_the_same_calls(*(re.findall(r"[^, ]+", m[2]) for m in (old, new)))
    if (old := _FLAG.fullmatch(released)) and (new := _FLAG.fullmatch(current)):
        old_choices, new_choices = (set(m[2].split(",")) if m[2] else None for m in (old, new))
        keeps_choices = new_choices is None or (old_choices is not None and old_choices <= new_choices)
        return (old[1], old[3]) == (new[1], new[3]) and keeps_choices
    return released == current


def test_every_released_name_signature_and_flag_is_kept(release):
    current = list(surface())
    released = (release / "public_api.txt").read_text().splitlines()
    assert [old for old in released if not any(is_kept(old, new) for new in current)] == []


@pytest.mark.parametrize(
    ("released", "current", "kept"),
    [
        ("f(a, *, b=1)", "f(a, c=0, *, d=2, b=1)", True),
        ("f(a, **options)", "f(a, *, b=1, **options)", True),
        ("f(a, b=1)", "f(a, c=0, b=1)", False),
        ("f(a, b=1)", "f(a, *, b=1)", False),
        ("f(a, b=1)", "f(a, b=2)", False),
        ("f(a)", "f(a, *, b)", False),
        ("structgen run --x {a,b} = a", "structgen run --x {a,b,c} = a", True),
        ("structgen run --x {a,b}", "structgen run --x {a}", False),
    ],
)
def test_the_comparison_notices_a_break(released, current, kept):
    assert is_kept(released, current) == kept
