"""The rules that keep the layers apart. Each rule is first tried on a small source that breaks it."""

import ast
import graphlib
import subprocess
import sys

import pytest
from pages import ROOT

LAYERS = [
    {"__main__"},
    {"cli"},
    {"__init__"},
    {"server", "extraction", "rl"},
    {"generation"},
    {"backends"},
    {"hooks"},
    {"decoding"},
    {"prompts"},
    {"guides"},
    {"compilers"},
    {"files", "extras", "progress"},
    {"errors", "processes", "_kernel"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}
# The server, extraction and the RL policy reach these only through `generation.interface`.
BEHIND_THE_INTERFACE = {"generation", "backends", "hooks", "decoding", "prompts"}


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


SOURCES = {module_name(path): path.read_text("utf-8") for path in (ROOT / "structgen").rglob("*.py")}


def layer_of(name):
    parts = name.split(".")
    return parts[1] if len(parts) > 1 and parts[1] in LEVELS else "__init__"


def imported_names(source):
    """The dotted name of all that a source imports from structgen, in functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if name.split(".")[0] == "structgen":
                    yield name


def upward_imports(sources):
    return [
        (module, name)
        for module, source in sources.items()
        for name in imported_names(source)
        if layer_of(name) != layer_of(module) and LEVELS[layer_of(name)] <= LEVELS[layer_of(module)]
    ]


def imports_past_the_interface(sources):
    return [
        (module, name)
        for module, source in sources.items()
        if layer_of(module) in ("server", "extraction", "rl")
        for name in imported_names(source)
        if layer_of(name) in BEHIND_THE_INTERFACE and not name.startswith("structgen.generation.interface.")
    ]


def import_circle(sources):
    def module_of(name):
        return name if name in sources else name.rpartition(".")[0]

    graph = {
        module: {module_of(name) for name in imported_names(source) if name != "structgen._kernel"} - {module}
        for module, source in sources.items()
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return sorted(set(error.args[1]))
    return []


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name != "_kernel"


def defined_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and is_self(node.value):
            yield node.attr


def is_self(node):
    return isinstance(node, ast.Name) and node.id in ("self", "cls")


def attributes_of_others(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=owner, attr=name) if not is_self(owner):
                yield name
            case ast.Call(ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(str(name)), *_]):
                yield name


def private_reads(sources):
    """An object's class is not known here, so a private name counts as that of whoever defines it.

    Above `guides`, a name that a lower layer defines too is taken for that layer's, unless the reading
    module defines it itself.
    """
    definers = {}
    for module, source in sources.items():
        for name in filter(is_private, defined_names(source)):
            definers.setdefault(name, set()).add(module)
    found = []
    for module, source in sources.items():
        own = layer_of(module)
        for name in imported_names(source):
            if layer_of(name) != own and any(map(is_private, name.split("."))):
                found.append((module, name))
        for name in sorted(set(attributes_of_others(source)) & definers.keys()):
            if own not in set(map(layer_of, definers[name])):
                found.append((module, name))
            elif LEVELS[own] < LEVELS["guides"] and module not in definers[name]:
                found += [(module, name) for other in definers[name] if LEVELS[layer_of(other)] > LEVELS[own]]
    return found


def undocumented(sources):
    return [
        (module, getattr(node, "name", ""))
        for module, source in sources.items()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Module | ast.ClassDef) and not ast.get_docstring(node)
    ]


GUIDE = {"structgen.guides.a": "class A:\n def f(self):\n  self._x = 1"}
BROKEN = [
    (upward_imports, {"structgen.guides.a": "def f():\n from structgen.backends import table"}),
    (upward_imports, {"structgen.guides.a": "import structgen"}),
    (upward_imports, {"structgen.server.a": "import structgen.extraction.rows"}),
    (imports_past_the_interface, {"structgen.rl.a": "from structgen.decoding.job import Job"}),
    (import_circle, {"structgen.a": "from structgen import b", "structgen.b": "from structgen.a import f"}),
    (private_reads, GUIDE | {"structgen.hooks.b": "guide._x"}),
    (private_reads, GUIDE | {"structgen.hooks.b": "getattr(guide, '_x', None)"}),
    (private_reads, GUIDE | {"structgen.hooks.b": "guide._x", "structgen.hooks.c": "_x = 1"}),
    (private_reads, {"structgen.hooks.b": "from structgen.guides.a import _x"}),
    (undocumented, {"structgen.a": "'A module.'\nclass A: ..."}),
]


@pytest.mark.parametrize(("rule", "sources"), BROKEN)
def test_a_rule_sees_a_source_that_breaks_it(rule, sources):
    assert rule(sources)


@pytest.mark.parametrize("rule", dict.fromkeys(rule for rule, _ in BROKEN))
def test_the_source_keeps_the_rule(rule):
    assert rule(SOURCES) == []


def test_every_package_has_its_layer():
    assert {name.split(".")[1] for name in SOURCES if "." in name} <= LEVELS.keys()


def test_importing_structgen_loads_no_host():
    code = "import sys, structgen.cli.main; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not {"torch", "transformers", "vllm", "tensorrt_llm", "ray", "fastapi", "pyarrow", "lark"} & loaded
