"""The oldest and the newest Triton that we claim, and the message for any other."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import explorer as ex
from explorer.algorithms.triton_kernels import versions
from explorer.errors import CompileError
from explorer.locations import PACKAGE

triton = pytest.importorskip("triton", reason="Triton runs on Linux only: pip install '.[triton]'")
ENDS = ["{}.{}".format(*version) for version in (versions.OLDEST, versions.NEWEST)]


@triton.jit
def nothing():
    pass


def test_the_extra_and_the_message_claim_the_same_versions():
    extras = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert f"pip install '{extras['triton'][0].partition(';')[0]}'" in versions.MISSING


@pytest.mark.parametrize("wanted", [each for each in ENDS if not triton.__version__.startswith(f"{each}.")])
def test_the_interfaces_are_the_same_in(wanted, request):
    """The rest of the suite tries the installed one."""
    folder = request.config.cache.mkdir("triton") / wanted
    if not folder.exists():
        draft = folder.with_name("draft")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--upgrade"]
        subprocess.run([*pip, "--target", draft, f"triton=={wanted}.*"], check=True)
        draft.rename(folder)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(PACKAGE.parent)])}
    names = (
        "test_interfaces.py",
        "test_launcher.py::test_what_lies_outside_is_padded",
        "test_launcher.py::test_a_kernel_that_asks_for_its_target_gets_the_chosen_gpu",
    )
    tests = [str(Path(__file__).with_name(name)) for name in names]
    tests.append(str(Path(__file__).parents[2] / "ptx" / "test_triton.py"))
    code = f"import pytest, triton; print(triton.__version__); exit(pytest.main(['-q', *{tests!r}]))"
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.startswith(f"{wanted}."), done.stdout


@pytest.mark.parametrize("version", ["3.5.1", "3.10.0", "4.0.0+git1234"])
def test_any_other_is_refused_with_the_way_to_one_that_works(version, monkeypatch):
    monkeypatch.setattr(triton, "__version__", version)
    with pytest.raises(CompileError, match=r"only 3\.6 to 3\.9 are known to work.*pip install 'triton>="):
        ex.Kernel(nothing, arguments={}, grid=1)


def test_without_triton_the_message_says_how_to_get_it(monkeypatch):
    kernel = ex.Kernel(nothing, arguments={}, grid=1)
    monkeypatch.setattr(versions, "installed", lambda: None)
    with pytest.raises(CompileError, match=r"Triton is not installed here.*pip install"):
        ex.trace(kernel)


def test_python_source_is_told_from_cuda(tmp_path, monkeypatch):
    with pytest.raises(ex.ExplorerError, match=r"with no \[grid\]\.$"):
        ex.Kernel(nothing[(1,)], arguments={}, grid=1)
    monkeypatch.setattr(versions, "installed", lambda: None)
    (tmp_path / "add.py").write_text("import triton\n\n@triton.jit\ndef add(x):\n    pass\n")
    for source in (tmp_path / "add.py", (tmp_path / "add.py").read_text(), nothing.fn):
        with pytest.raises(ex.ExplorerError, match=r"@triton\.jit.*pip install"):
            ex.Kernel(source, arguments={}, grid=1)


def test_only_one_module_touches_tritons_insides():
    users = [
        path.name for path in PACKAGE.rglob("*.py") if re.search(r"^\s*from triton\.", path.read_text(), re.M)
    ]
    assert users == ["internals.py"]
