"""Checks that the kernel tests share, whether they run on the tracer or on a GPU."""

import random
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from explorer.core.config import Config
from explorer.core.kernel_source import KernelSource
from explorer.core.plan import Plan
from explorer.core.planning import make_plan
from explorer.core.problem import Problem
from explorer.core.workload import POISON, Arrays, Execution, Expected
from explorer.errors import ExplorerError, IllegalConfigError
from explorer.hardware.device import Device
from explorer.runtime.compiler import compile_many

Execute = Callable[[Plan, Arrays], Execution]
Case = tuple[Problem, Config]


def assert_correct(execute: Execute, problem: Problem, config: Config, device: Device) -> Execution:
    """Run the algorithm's workload with `emulate` or `worker().execute`, and compare with its reference."""
    config, plan = make_plan(problem, config, device)
    workload = config.workload(problem)
    inputs = workload.inputs()
    expected = workload.expected(inputs)
    assert expected, f"{problem!r} has no reference to compare with"
    case = f"{problem!r}, {config!r} on {device.name}"
    try:
        execution = execute(plan, inputs)
    except Exception as error:
        error.add_note(case)
        raise
    for name, wanted in expected.items():
        got = execution.outputs[name]
        assert got.shape == wanted.values.shape, f"'{name}' is {got.shape}, not {wanted.values.shape}: {case}"
        if wanted.mismatches(got):
            raise AssertionError(f"'{name}' is wrong: {_differences(got, wanted)}\n{case}")
    return execution


def assert_all_correct(execute: Execute, cases: Iterable[Case], device: Device) -> None:
    """Run every case, and report all that fail."""
    cases = list(cases)
    assert cases, "there is no case to run"
    failures = []
    for problem, config in cases:
        try:
            assert_correct(execute, problem, config, device)
        except (AssertionError, ExplorerError) as error:
            named = "" if repr(problem) in str(error) else f"\n{problem!r}, {config!r}"
            failures.append(f"{type(error).__name__}: {str(error)[:1500]}{named}")
    if failures:
        raise AssertionError(f"{len(failures)} of {len(cases)} cases failed:\n\n" + "\n\n".join(failures))


def assert_all_correct_on_gpu(cases: Iterable[Case], device: Device | None = None) -> None:
    """Compile ahead, then run every case on the attached GPU. `device` plans for another, such as a T4."""
    from explorer.runtime.driver import attached_gpu
    from explorer.runtime.worker import worker

    gpu, cases = attached_gpu(), list(cases)
    kernels = []
    for problem, config in cases:
        try:
            kernels += [stage.kernel for stage in make_plan(problem, config, device or gpu)[1].stages]
        except ExplorerError:
            continue  # reported below, with the others
    assert_no_sums_are_touched_in_flight(kernels, gpu.arch)
    # Only outputs are compared, and the workspaces would be gigabytes more through the worker's pipe.
    assert_all_correct(partial(worker().execute, scratch=False), cases, device or gpu)


def assert_no_sums_are_touched_in_flight(kernels: Iterable[KernelSource], arch: str) -> None:
    """PTX that copies a running wgmma's sums is undefined. ptxas patches it with waits, and not always rightly."""
    kernels = list(dict.fromkeys(kernels))
    logs = (getattr(compiled, "log", "") for compiled in compile_many(kernels, arch))
    assert [kernel for kernel, log in zip(kernels, logs, strict=True) if "is injected" in log] == []


def random_legal_configs(
    problem: Problem, algorithm: type[Config], device: Device, count: int, seed: int = 0, **fixed: object
) -> list[Config]:
    """`count` distinct, resolved, runnable configs, with every knob that is not `fixed` drawn at random."""
    generator = random.Random(seed)
    knobs = algorithm().knobs()
    found: dict[Config, None] = {}
    for _ in range(2000 * count):
        drawn = {knob.name: generator.choice(knob.choices) for knob in knobs}
        try:
            config, plan = make_plan(problem, algorithm(**drawn | fixed), device)
        except IllegalConfigError:
            continue
        if not plan.not_runnable:
            found[config] = None
        if len(found) == count:
            return list(found)
    raise AssertionError(
        f"Only {len(found)} of {count} legal {algorithm.__name__} were found for {problem!r}"
    )


def _differences(got: np.ndarray, wanted: Expected) -> str:
    got, values, wrong = np.atleast_1d(got, wanted.values, wanted.wrong(got))
    places = np.argwhere(wrong)
    poison = np.full(got.itemsize, POISON, np.uint8).view(got.dtype)[0]
    examples = [f"{place.tolist()} is {got[*place]}, not {values[*place]}" for place in places[:4]]
    return (
        f"{len(places):,} of {got.size:,} elements of shape {got.shape} differ, from index "
        f"{places.min(axis=0).tolist()} to {places.max(axis=0).tolist()}; "
        f"{np.count_nonzero(got[wrong] == poison):,} of them still hold poison. {'; '.join(examples)}."
    )
