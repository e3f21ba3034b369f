"""PTX as the source of a Kernel: reading it, assembling it, and saying what is wrong with it."""

import gzip
import re

import numpy as np
import pytest

import explorer as ex
from explorer.core.arguments import Pointer
from explorer.core.kernel_source import KernelSource
from explorer.runtime import disassembly
from explorer.runtime.compiler import compile_kernel
from tests.algorithms.ptx_kernels.examples import CUDA, SCALE, X, mix, nvrtc_ptx, scale

NOTED = SCALE.replace("ret;\n}", "ret; // größer\n}")
SAVED = {
    "BOM": NOTED.encode("utf-8-sig"),
    "UTF-16": NOTED.replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": NOTED.encode("cp1252"),
    "CR": NOTED.replace("\n", "\r").encode(),
    "NUL": SCALE.encode() + b"\0",
    "from a web page": SCALE.replace("    ", "\xa0" * 4).encode(),
}


def line_of(text, words):
    return text[: text.index(words)].count("\n") + 1


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_is_the_same_kernel_however_it_was_saved(content, tmp_path):
    for name in ("k.PTX", "k.s"):
        (tmp_path / name).write_bytes(content)
    for source in (tmp_path / "k.PTX", str(tmp_path / "k.s"), content):
        assert scale(source).as_dict() == scale().as_dict()
    report = ex.analyze(scale(content))
    assert report.trace.matches_reference
    assert (report.resources.source, report.resources.barriers) == ("compiled", 1)


@pytest.mark.parametrize("device", ["T4", "H100", "B200"])
def test_nvrtcs_ptx_has_the_resources_of_its_source(device):
    report = ex.analyze(mix(), device=device)
    own = compile_kernel(KernelSource("mix.cu", "audio::mix", text=CUDA, is_users=True), report.device.arch)
    assert (report.resources.registers, report.resources.shared_bytes) == (own.registers, 1024 + 512)
    assert report.trace.matches_reference and not report.trace.findings


def test_a_fault_is_on_the_ptxs_own_line_though_it_has_line_information():
    assert ".loc" in nvrtc_ptx()
    short = mix().changed(
        arguments={**mix()._given["arguments"], "y": np.zeros(999, np.float32)}, reference=None
    )
    trace, line = ex.trace(short), line_of(nvrtc_ptx(), "st.global.f32")
    assert [(each.kind, each.line) for each in trace.findings] == [("out of bounds", line)]
    assert next(each.text for each in trace.lines if each.line == line).startswith("st.global.f32")


def test_with_no_assembler_it_is_traced_and_says_how_to_get_one(monkeypatch):
    monkeypatch.setenv("TILE_EXPLORER_NO_NVRTC", "1")
    report = ex.analyze(scale())
    assert report.trace.matches_reference and report.resources.source == "predicted"
    assert "pip install cuda-bindings nvidia-nvjitlink" in report.missing["compiler"]
    with pytest.raises(ex.ExplorerError, match=f"Line {line_of(SCALE, 'mul.f32')} "):
        ex.trace(scale(SCALE.replace("%r5, %r5, %r4", "%r5 %r5")))


def test_options_reach_the_assembler_and_spills_are_reported():
    source = """__global__ void hold(volatile float* x) {
        float held[64];
        for (int i = 0; i < 64; i++) held[i] = x[i];
        for (int i = 0; i < 64; i++) x[i] = held[63 - i];
    }""".replace("for", '_Pragma("unroll") for')
    text = disassembly.ptx(KernelSource("hold.cu", "hold", text=source, is_users=True), "sm_80")
    free = ex.Kernel(text, arguments={"x": X}, grid=1, block=1)
    roomy, tight = (
        ex.analyze(each).resources for each in (free, free.changed(options=["--maxrregcount=32"]))
    )
    assert roomy.registers > 64 and not roomy.spill_bytes
    assert tight.registers == 32 and tight.spill_bytes > 4 * 32


def test_tritons_ptx_needs_neither_its_block_nor_its_scratch_pointers():
    pytest.importorskip("triton")
    from explorer.algorithms.triton_examples import TRITON_EXAMPLES

    own = ex.analyze(TRITON_EXAMPLES["softmax"](False))
    stage = own.plan.main_stage
    text, values = compile_kernel(stage.kernel, "sm_90").listings["PTX"], own.problem._launch.values
    arguments = dict(
        (each.buffer, values[each.buffer]) if isinstance(each, Pointer) else (f"n{index}", each.value)
        for index, each in enumerate(stage.arguments[:-2])
    )
    text = re.sub(r"\.version \S+", ".version 8.8", text)  # Triton's own assembler may be newer than ours
    kernel = ex.Kernel(text, arguments=arguments, grid=stage.grid, shared_bytes=stage.shared_bytes)
    report = ex.analyze(kernel)
    assert report.plan.main_stage.block == stage.block
    for name, output in ex.trace(own.problem).outputs.items():
        np.testing.assert_array_equal(ex.trace(kernel).outputs[name], output)
    with pytest.raises(ex.ExplorerError, match=r"\.reqntid demands"):
        ex.analyze(kernel.changed(block=1024))


def test_a_sweep_turns_the_launchs_knobs_and_is_stored(tmp_path):
    kernel = mix(knobs={"T": [128, 256, 512]}, block=lambda T: T, shared_bytes=lambda T: 4 * T)
    ex.sweep(kernel, progress=False).save(tmp_path / "mix.jsonl")
    rows = ex.load_results(tmp_path / "mix.jsonl").to_pandas().sort_values("T")
    assert list(rows.status) == ["ok", "ok", "illegal"]
    assert ".maxntid allows 256 threads" in rows.error.iloc[-1]


def test_it_runs_on_other_arrays():
    np.testing.assert_array_equal(ex.run(scale(), x=X + 1)["y"], 3 * (X + 1))


def test_its_report_is_saved_as_a_page_but_not_as_source(tmp_path):
    report = ex.analyze(scale())
    assert "nvJitLink" in report.to_html(tmp_path / "scale.html").read_text(encoding="utf-8")
    with pytest.raises(ex.ExplorerError, match="PTX is not exported as source"):
        report.export(tmp_path / "out")


def test_forgotten_dynamic_shared_memory_is_named():
    assert "Give it as shared_bytes" in " ".join(ex.analyze(mix(shared_bytes=0)).plan.notes)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("sm_75", "sm_100", "is for sm_100 and runs on that or a later one, but H100 is sm_90"),
        ("sm_75", "sm_100f", "runs on that family alone"),
        ("7.0", "99.0", r"is PTX 99.0, and nvJitLink \S+ reads up to"),
        ("mul.f32", "mull.f32", rf"line {line_of(SCALE, 'mul.f32')}: .*mull.*\n    mull.f32 %r5"),
        (".visible .entry", ".visible .func", "only device functions"),
        (".param .u64 y,", ".param y,", "line 5: '.param y' is not a parameter"),
        (".address_size 64", "", "lacks `.address_size 64`"),
        (".target sm_75", "", "must start with such lines"),
        (SCALE[SCALE.index(".u32 n") :], "", "line 5: this .entry is not followed"),
        ("\n}", "\n", "does not assemble for sm_90"),
        (
            "}\n",
            "}\n.extern .func far();\n.entry other() { call far, (); }",
            "uses far, which it declares .extern",
        ),
    ],
)
def test_faulty_ptx_is_refused_with_its_cause(old, new, said):
    with pytest.raises(ex.ExplorerError, match=said):
        ex.analyze(scale(SCALE.replace(old, new), entry="scale"), device="H100")


def test_ptx_for_sm_90a_suits_that_gpu_alone():
    kernel = scale(SCALE.replace("sm_75", "sm_90a").replace("7.0", "8.0"))
    assert ex.analyze(kernel, device="H100").resources.source == "compiled"
    with pytest.raises(ex.ExplorerError, match="sm_90 alone, but B200 is sm_100"):
        ex.analyze(kernel, device="B200")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"\x7fELF\x02\0", "is machine code"),
        (gzip.compress(SCALE.encode()), "is compressed"),
        (CUDA.encode(), "holds CUDA source"),
        (b"// nothing\n", "is empty"),
        (b"\ndefine void @k() {", "Its line 2 is 'define void"),
        (b" " * (16 * 2**20 + 1), "over the limit of 16 MiB"),
    ],
    ids=range(6),
)
def test_a_file_that_is_not_ptx_is_told_what_it_is(content, said, tmp_path):
    (tmp_path / "k.ptx").write_bytes(content)
    with pytest.raises(ex.ExplorerError, match=said):
        scale(tmp_path / "k.ptx")


def test_a_kernel_is_chosen_by_any_of_its_names():
    symbols = {
        mix(entry=name)._launch._kernel.entry
        for name in ("mix", "audio::mix", "_ZN5audio3mixEPKfS1_Pf4Spani")
    }
    assert len(symbols) == 1
    with pytest.raises(ex.ExplorerError, match=r"several kernels: (mix, fill|fill, mix)\. Choose one"):
        mix(entry=None)
    with pytest.raises(ex.ExplorerError, match="has no kernel 'mux'"):
        mix(entry="mux")
