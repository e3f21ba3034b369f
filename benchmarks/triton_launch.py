"""Our figures for Triton's kernels against those of Triton's own launch. It needs a GPU and PyTorch.

python -m benchmarks.triton_launch

Each side is checked against the reference, and timed by the same stopwatch on rotating buffers, in turns.
"""

import runpy
import statistics
from functools import partial

import torch

import explorer as ex
from explorer.algorithms.triton_examples import TRITON_EXAMPLES
from explorer.locations import KERNELS
from explorer.runtime.buffers import Footprint
from explorer.runtime.compiler import compile_kernel
from explorer.runtime.gpu import view
from explorer.runtime.references import Reference
from explorer.runtime.session import Session
from explorer.runtime.trial import Trial
from explorer.tuning.ranking import Ranking
from explorer.tuning.search import compiled_ahead

EXAMPLES = ("vector_add", "softmax", "layer_norm", "matmul", "attention", "causal_attention")
CONFIGS, TURNS = 8, 3  # of each example


def own_launch(session, reference, report):
    """What Triton compiled, and its microseconds."""
    plan, stage = report.plan, report.plan.main_stage
    function = runpy.run_path(str(KERNELS / "triton" / stage.kernel.file))[stage.kernel.entry]
    keywords = report.problem._launch.values | report.config.as_dict()
    stream = torch.cuda.ExternalStream(session.gpu.stream.ptr)

    def launch(tensors):
        with torch.cuda.stream(stream):
            return function[stage.grid](**keywords | tensors)

    def tensor_at(address, tensor):
        return torch.from_dlpack(view(address, tensor.size_bytes, tensor.dtype)).view(tensor.shape)

    trial = Trial(session, reference, Footprint.of(plan), "cold")
    frames = [
        {each.name: tensor_at(frame[each.name], each) for each in plan.tensors} for frame in trial.frames
    ]
    compiled = launch(frames[0])
    calls = [[partial(launch, tensors)] for tensors in frames]
    trial.check([], calls[0])
    timing = trial.time(calls)
    assert timing.checked
    return compiled, timing.microseconds


def compared(session, name):
    kernel = TRITON_EXAMPLES[name](True)
    workload = kernel.algorithm.workload(kernel)
    reference = Reference(lambda: (workload.inputs(), workload.expected(None)))
    candidates = Ranking(kernel, kernel.config(), session.device).everywhere()[:CONFIGS]
    for _, report in list(compiled_ahead(candidates)):
        if isinstance(report, ex.ExplorerError):
            print(f"{name}: {report}")
            continue
        turns = [
            (ex.measure(kernel, report.config).timing.microseconds, *own_launch(session, reference, report))
            for _ in range(TURNS)
        ]
        ours, theirs = (statistics.median(turn[side] for turn in turns) for side in (0, 2))
        own, used = turns[0][1], report.resources
        compiled = compile_kernel(report.plan.main_stage.kernel, session.device.arch)
        is_same = (used.registers, used.shared_bytes, used.stack_bytes) == (
            own.n_regs,
            own.metadata.shared,
            4 * own.n_spills,
        )
        print(
            f"{name} {report.config!r}: {used.registers} and {own.n_regs} registers, {used.shared_bytes} and "
            f"{own.metadata.shared} B shared, {used.spill_bytes} B spilled, {ours:.1f} and {theirs:.1f} us"
        )
        yield is_same, machine_code(compiled.cubin) == machine_code(own.kernel), ours / theirs


def machine_code(cubin):
    """Without the line tables, which name the file's folder."""
    from triton.tools.disasm import get_sass

    return get_sass(cubin)


def main():
    session = Session()
    same, same_code, ratios = zip(*(row for name in EXAMPLES for row in compared(session, name)), strict=True)
    print(
        f"{len(same)} configs on {session.device.name}: {sum(same)} with the same registers, shared and local memory, "
        f"{sum(same_code)} with the same SASS. Our time over Triton's own launch is {min(ratios):.3f} to "
        f"{max(ratios):.3f}, median {statistics.median(ratios):.3f} (measured)."
    )


if __name__ == "__main__":
    main()
