"""Rules for the whole suite: what is kept between tests, their order, and what may be skipped."""

import gc
import os
import sys
from pathlib import Path

import pytest

from tests.references import read_reference

# Kept between runs, since compiling is most of the suite's time, but apart from the user's own cache.
os.environ.setdefault("TILE_EXPLORER_CACHE", str(Path(__file__).parents[1] / ".pytest_cache" / "kernels"))
# Every dashboard would go on compiling behind the next test. The test of that turns it back on.
os.environ.setdefault("TILE_EXPLORER_NO_COMPILE_AHEAD", "1")
# Container images often forbid bytecode files, and then every process that a test starts compiles the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# jsonschema, under Jupyter, spends seconds building this one's grammar if it is there. Nothing here needs it.
sys.modules["rfc3987_syntax"] = None

SLOWEST = ("tests/browser/", "tests/test_notebooks.py", "tests/widgets/", "tests/test_docs.py")


@pytest.fixture(scope="session")
def reference():
    """`reference("layout_offsets.csv")` gives that file's rows."""
    return read_reference


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(config, items):
    """Those that demand fresh recordings need a GPU to mend, so they run only when asked for."""
    if "release" not in config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("release")])
        items[:] = [item for item in items if not item.get_closest_marker("release")]
    if hasattr(config, "workerinput"):
        _deal_out(items)


def _deal_out(items):
    """The slowest first, so that no worker idles at the end. One worker gets a whole file, and one the browser."""
    items.sort(key=lambda item: [not item.nodeid.startswith(start) for start in SLOWEST])
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group("browser" if item.get_closest_marker("browser") else item.location[0])
        )


def pytest_collection_finish():
    """Python would otherwise search every module and test for garbage, again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_unconfigure():
    """What stays frozen is never freed, and Triton's bindings report that at the exit as a leak."""
    gc.unfreeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from explorer.runtime.driver import why_no_gpu

        if reason := why_no_gpu():
            pytest.skip(f"needs a GPU: {reason}")


def _fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI", "").lower() == "true":
        report.outcome = "failed"
        report.longrepr = f"Only tests marked gpu may be skipped in CI. {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("gpu") else _fail_if_skipped_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))
