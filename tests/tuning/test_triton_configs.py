"""Sweeps of a Triton kernel, and its configs as source."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import explorer as ex
from explorer.tuning import evaluate

triton = pytest.importorskip("triton", reason="Triton runs on Linux only: pip install '.[triton]'")
tl = triton.language
from tests.widgets.triton_kernels import CRAMPED, multiplying, scale, scaling  # noqa: E402

LISTED = [
    triton.Config({"BLOCK": 128, "FACTOR": 2}, num_warps=4),
    triton.Config({"BLOCK": 1024, "FACTOR": 2}, num_warps=8),
    triton.Config({"BLOCK": 1024, "FACTOR": 3}, num_warps=4),  # wrong
]


@triton.jit
def varied(x, TYPE: tl.constexpr, WORD: tl.constexpr, STEP: tl.constexpr, num_stages: tl.constexpr = 5):
    pass


def pasted(code):
    return eval(code, {"triton": triton, "tl": tl, "scale": scale})


@pytest.mark.parametrize(
    "knobs",
    [
        {"TYPE": tl.bfloat16, "WORD": 'tl.a"b', "STEP": scale, "num_stages": 2, "maxnreg": 64, "num_ctas": 1},
        {"TYPE": None, "WORD": "None", "STEP": -float("inf"), "enable_fp_fusion": False},
    ],
)
def test_a_config_is_pasted_as_what_it_launches(knobs):
    listed = {name: [value] for name, value in knobs.items()}
    kernel = ex.Kernel(varied, knobs=listed, arguments={"x": np.zeros(4), "num_warps": 2}, grid=1)
    wanted = {"num_warps": 2, "num_stages": 5, "num_ctas": 1} | knobs
    assert pasted(ex.as_triton(kernel.config())).all_kwargs() == wanted


def test_an_autotuners_list_is_swept_elsewhere_stored_and_listed(tmp_path):
    kernel, path = scaling(*LISTED), tmp_path / "sweep.jsonl"
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        results = ex.sweep(kernel, device="A100", path=path, executor=pool)
    assert [row.status for row in results.rows] == ["ok", "ok", "failed"]
    assert results.metadata["gpus"]["A100"]["compiler"].startswith("Triton 3.")
    assert "not complete" not in repr(results)
    assert results.best.config in [each.config for each in results[:2]]

    stored = ex.load_results(path)
    assert ex.as_triton(stored) == ex.as_triton(results)
    assert sorted(pasted(ex.as_triton(stored)), key=lambda each: each.num_warps) == LISTED[:2]
    assert ex.as_triton(results.best) in ex.as_triton(results, best=1)
    assert ex.as_triton(results, best=1).count("triton.Config") == 1

    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    assert "1 point remains" in repr(ex.load_results(path))


def test_two_gpus_share_a_list_and_rows_with_shared_memory_are_not_redone(tmp_path, monkeypatch):
    kernel, path = multiplying(4, 3), tmp_path / "sweep.jsonl"
    roomy, cramped = ex.sweep(kernel, device="A100", path=path), ex.sweep(kernel, device=CRAMPED)
    code = ex.as_triton(roomy, cramped)
    assert sorted(each.num_stages for each in pasted(code)) == [3, 4]
    assert f"# Does not fit on {CRAMPED.name}.\n    triton.Config({{}}, num_stages=4)" in code
    assert code.count("No. 1 on") == 2 and code.count("predicted") == 3
    assert [each.num_stages for each in pasted(ex.as_triton(cramped))] == [3]
    with pytest.raises(ex.ExplorerError, match="12,288"):
        ex.as_triton(cramped[:1])
    with pytest.raises(ex.ExplorerError, match="12,288"):
        ex.compare(kernel, kernel.config(num_stages=4), ["A100", CRAMPED]).report(CRAMPED)
    compared = ex.compare(kernel, devices=[CRAMPED])
    assert compared.report(CRAMPED).config.num_stages == 3
    assert "With a smaller config." in repr(compared) and "num_stages = 3" in " ".join(repr(compared).split())

    monkeypatch.setattr(evaluate, "compiled_report", None)
    assert ex.sweep(kernel, device="A100", path=path).rows == roomy.rows


@pytest.mark.parametrize("subjects", [(), (ex.Imma(),), ("matmul",), (None,)])
def test_anything_else_is_refused(subjects):
    with pytest.raises(ex.ExplorerError, match="a Triton kernel's config or report"):
        ex.as_triton(*subjects)
