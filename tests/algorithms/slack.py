"""The check that a run wrote to no byte of its workspace that the Plan calls slack."""

import numpy as np

from explorer.core.planning import make_plan
from explorer.core.workload import POISON
from tests.support import assert_all_correct


def owned_bytes(slots, size):
    """Which of `size` bytes lie in a slot that kernels may write."""
    owned = np.zeros(size, bool)
    for slot in slots:
        inside = owned_bytes(slot.children, slot.size) if slot.children else slot.kind != "given"
        owned[slot.offset : slot.offset + slot.copies * slot.size].reshape(slot.copies, slot.size)[:] = inside
    return owned


def guarding_slack(execute):
    """`execute`, made to fail if the poison in the slack is gone."""

    def guarded(plan, inputs):
        execution, workspace = execute(plan, inputs), plan.workspace
        for memory, slots, size in (
            (execution.workspace, workspace.slots, workspace.total_bytes),
            (execution.persistent, workspace.persistent_slots, workspace.persistent_bytes),
        ):
            assert memory.size == size, f"{memory.size} bytes were allocated, and {size} planned"
            touched = np.flatnonzero(~owned_bytes(slots, size) & (memory != POISON))
            assert not touched.size, (
                f"{touched.size} bytes of slack were written, from {touched[0]} of {size}"
            )
        return execution

    return guarded


def assert_correct_within_slots_on_gpu(cases):
    from explorer.runtime.compiler import compile_many
    from explorer.runtime.driver import attached_gpu
    from explorer.runtime.worker import worker

    gpu = attached_gpu()
    plans = [make_plan(problem, config, gpu)[1] for problem, config in cases]
    compile_many(list({stage.kernel for plan in plans for stage in plan.stages}), gpu.arch)
    assert_all_correct(guarding_slack(worker().execute), cases, gpu)
