"""Each part of the package imports only those before it."""

import ast
import re
import subprocess
import sys

from explorer.locations import PACKAGE

ORDER = [
    *("__init__", "errors", "checks", "units", "sources", "locations"),
    *("hardware", "tensors", "core", "algorithms", "runtime", "files", "analysis"),
    *("figures", "export", "widgets", "commands", "cli", "__main__"),
]
NOTEBOOK_PACKAGES = ("plotly", "ipywidgets", "anywidget", "IPython", "ipykernel", "jupyterlab", "traitlets")
DISPLAY_HOOK = re.compile(r"_repr_\w+_|_ipython_display_|__repr__|__str__")
MODULES = {path: path.relative_to(PACKAGE).with_suffix("").parts for path in sorted(PACKAGE.rglob("*.py"))}


def imported_parts(node):
    if isinstance(node, ast.FunctionDef) and DISPLAY_HOOK.fullmatch(node.name):
        return
    if isinstance(node, ast.Import | ast.ImportFrom):
        assert not getattr(node, "level", 0), "imports are absolute"
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        names = [(prefix + alias.name).split(".") for alias in node.names]
        yield from (name[1] for name in names if name[0] == "explorer" and name[1:] and name[1] in ORDER)
    for child in ast.iter_child_nodes(node):
        yield from imported_parts(child)


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], cwd=PACKAGE.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_imports_point_one_way():
    backward = [
        f"{'/'.join(parts)} imports {imported}"
        for path, parts in MODULES.items()
        for imported in imported_parts(ast.parse(path.read_text(encoding="utf-8")))
        if ORDER.index(imported) > ORDER.index(parts[0])
    ]
    assert backward == []


def test_everything_before_figures_works_without_plots_widgets_or_jupyter():
    below = ORDER[1 : ORDER.index("figures")]
    names = [".".join(parts).removesuffix(".__init__") for parts in MODULES.values() if parts[0] in below]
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
