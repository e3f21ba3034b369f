"""Compile the presets, every config one notch from them and the worked solutions, as Binder builds its image."""

from explorer.algorithms.presets import PRESETS
from explorer.analysis.analyze import default_device
from explorer.core.planning import make_plan, neighbours
from explorer.core.preset import Chooser
from explorer.course.first import exercises
from explorer.errors import ExplorerError
from explorer.hardware.catalog import find_device
from explorer.runtime.compiler import Compiled, compile_many


def kernels_near(preset, device):
    config = preset.config
    if isinstance(config, Chooser):
        config, _ = config.choose(preset.problem, device)
    resolved, _ = make_plan(preset.problem, config, device)
    for candidate in (resolved, *neighbours(preset.problem, resolved)):
        try:
            _, plan = make_plan(preset.problem, candidate, device)
        except ExplorerError:
            continue
        if not plan.not_runnable:
            yield from (stage.kernel for stage in plan.stages)


def kernels_by_target():
    found = {}
    for preset in PRESETS:
        device = find_device(preset.device) if preset.device else default_device()
        if device.arch:
            found.setdefault(device.arch, set()).update(kernels_near(preset, device))
    return found


if __name__ == "__main__":
    for arch, kernels in kernels_by_target().items():
        compiled = sum(isinstance(result, Compiled) for result in compile_many(kernels, arch))
        print(f"{arch}: compiled {compiled} of {len(kernels)} kernels")
        if kernels and not compiled:
            raise SystemExit("Nothing compiled. `tile-explorer doctor` says why.")
    # A check holds the solution to each size at which an answer fails.
    passed = sum(each.check(each.solution).passed for each in exercises().values())
    print(f"The first course: {passed} of {len(exercises())} worked solutions pass")
