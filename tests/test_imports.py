"""Each part of the package imports only those before it."""

import ast
import re
import subprocess
import sys

from explorer.locations import PACKAGE

ORDER = [
    *("__init__", "errors", "checks", "units", "sources", "locations", "progress"),
    *(
        "hardware",
        "tensors",
        "ptx",
        "core",
        "algorithms",
        "runtime",
        "files",
        "recorded",
        "prediction",
        "analysis",
    ),
    *("explanations", "tuning", "networks", "validation", "course", "figures", "export"),
    *("widgets.base", "widgets.session", "widgets.tabs", "widgets", "commands", "cli", "__main__"),
]
# The only calls upward: a result's methods that display or export it.
UPWARD = {
    "core.report": {"export.source", "export.page", "explanations.display"},
    "core.trace": {"explanations.traces", "figures.lines"},
    "course.verdict": {"figures.verdicts"},
    "tuning.compare": {"export.page", "figures.compare", "widgets.compare"},
    "tuning.results": {"export.page", "widgets.results"},
    "networks.network": {"widgets.network"},
    "networks.report": {"export.page"},
}
NOTEBOOK_PACKAGES = ("plotly", "ipywidgets", "anywidget", "IPython", "ipykernel", "jupyterlab", "traitlets")
MODULES = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}


def layer_of(module):
    return ORDER.index(next(part for part in ORDER if f"{module}.".startswith(f"{part}.")))


def imports_of(module):
    """Import statements, and the names that are handed to `import_module`."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "import_module":
            yield from (each.value for each in node.args if isinstance(each, ast.Constant))


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], cwd=PACKAGE.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_imports_point_one_way():
    upward = {}
    for module in MODULES.keys() - {"__init__"}:
        for name in imports_of(module):
            if re.match(r"explorer\.[a-z]", name) and layer_of(name := name[9:]) > layer_of(module):
                upward.setdefault(module, set()).add(name)
    assert upward == UPWARD


def test_a_dashboards_session_holds_no_widget():
    session = [module for module in MODULES if module.startswith("widgets.session.")]
    imported = {name.partition(".")[0] for module in session for name in imports_of(module)}
    assert session and not imported & set(NOTEBOOK_PACKAGES)


def test_everything_before_figures_works_without_plots_widgets_or_jupyter():
    names = [
        name.removesuffix(".__init__") for name in MODULES if 0 < layer_of(name) < ORDER.index("figures")
    ]
    code = f"""
import importlib, sys
from unittest.mock import MagicMock
sys.modules.update(dict.fromkeys({NOTEBOOK_PACKAGES}), cupy=MagicMock())  # only the worker imports CuPy
sys.modules["cupy.cuda"] = MagicMock()
for name in {names}:
    importlib.import_module("explorer." + name)
del sys.modules["cupy"]
import explorer as ex
print(ex.analyze(ex.Gemm(m=64, n=64, k=64), device="T4"))
"""
    assert "T4" in " ".join(run_python(code))


def test_the_package_and_its_help_load_nothing_heavy():
    loaded = run_python("import sys, explorer.cli; explorer.cli.build_parser(); print(*sys.modules)")
    assert set(loaded) & {*NOTEBOOK_PACKAGES, "pandas", "cupy", "onnx", "dask"} == set()


def test_every_public_name_resolves():
    import explorer

    assert [name for name in explorer.__all__ if not callable(getattr(explorer, name))] == []


def test_nothing_above_the_algorithms_asks_for_a_problems_type():
    asks = re.compile(r"isinstance\([^,]+, [^)]*\b(Conv|Gemm|Elementwise|Kernel)\b|attr\(\w+, .algorithm")
    above = [path for module, path in MODULES.items() if layer_of(module) > ORDER.index("algorithms")]
    assert [path.name for path in above if asks.search(path.read_text(encoding="utf-8"))] == []


def test_the_package_says_that_it_is_typed():
    assert (PACKAGE / "py.typed").is_file()
