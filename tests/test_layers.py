"""Imports point one way."""

import ast
import subprocess
import sys

import pytest
from pages import ROOT

LAYERS = [
    {"__main__"},
    {"cli"},
    {"__init__"},
    {"server", "extraction"},
    {"generation"},
    {"backends"},
    {"guides"},
    {"compilers"},
    {"files", "extras"},
    {"errors", "_kernel"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported_layers(source):
    for node in ast.walk(ast.parse(source)):
        assert not getattr(node, "level", 0), "imports are absolute"
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                package, *parts = ".".join(filter(None, [getattr(node, "module", None), alias.name])).split(
                    "."
                )
                if package == "structgen":
                    yield parts[0] if parts and parts[0] in LEVELS else "__init__"


def against_the_layers(own, source):
    return sorted(layer for layer in imported_layers(source) if layer != own and LEVELS[layer] <= LEVELS[own])


def test_the_check_sees_an_import_that_points_up():
    source = (
        "import structgen\ndef f():\n from structgen.backends import base\n from structgen import _kernel"
    )
    assert against_the_layers("guides", source) == ["__init__", "backends"]


@pytest.mark.parametrize(
    "layer",
    sorted(path.stem for path in (ROOT / "structgen").glob("[!_]*") if path.stem not in ("kernel", "py")),
)
def test_a_layer_imports_only_those_below_it(layer):
    for path in [*(ROOT / "structgen" / layer).rglob("*.py"), *(ROOT / "structgen").glob(f"{layer}.py")]:
        assert against_the_layers(layer, path.read_text()) == [], path


def test_importing_structgen_loads_no_host():
    code = "import sys, structgen.cli.main; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "transformers", "vllm", "tensorrt_llm", "ray", "fastapi", "pyarrow", "lark"} & {
        *loaded
    }
