import re
import runpy
import tomllib

from explorer.analysis.analyze import outline
from explorer.core.config import Config
from explorer.locations import PACKAGE

ROOT = PACKAGE.parent


def test_binder_asks_for_extras_that_exist_and_none_for_a_gpu():
    extras = set(re.search(r"\[(.*)\]", (ROOT / "binder/requirements.txt").read_text())[1].split(","))
    known = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {"nvrtc", "app"} <= extras <= set(known) - {"cuda12", "cuda13"}


def test_the_cache_is_warmed_with_the_presets_own_kernels(monkeypatch):
    monkeypatch.setenv("TILE_EXPLORER_NO_GPU", "1")
    script = runpy.run_path(str(ROOT / "binder/warm_cache.py"))
    warmed = script["kernels_by_target"]()
    plain = [
        preset for preset in script["PRESETS"] if isinstance(preset.config, Config) and not preset.device
    ]
    plans = [outline(preset.problem, preset.config).plan for preset in plain]
    needed = {stage.kernel for plan in plans if not plan.not_runnable for stage in plan.stages}
    assert needed
    assert needed < warmed["sm_90"]
