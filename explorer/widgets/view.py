"""A dashboard's state as the plain data that its page draws."""

from typing import Any

from explorer.algorithms.presets import PRESETS
from explorer.algorithms.registry import algorithms_for
from explorer.algorithms.triton_kernels.spelling import spelling_of
from explorer.analysis.analyze import why_it_does_not_fit
from explorer.analysis.measure import is_live
from explorer.core.report import Report
from explorer.explanations.explain import what_changed, what_limits
from explorer.explanations.traces import coverage, faults, verdict
from explorer.figures import cards, theme
from explorer.figures.knob_throughput import knob_figure
from explorer.figures.occupancy import occupancy_figure
from explorer.figures.throughput import throughput_figure
from explorer.figures.workspace import workspace_figure
from explorer.hardware.catalog import DEVICES
from explorer.hardware.device import Device
from explorer.recorded.recordings import recorded_devices
from explorer.runtime import driver
from explorer.widgets.controls import controls
from explorer.widgets.session.request import Offer, Request
from explorer.widgets.session.saved_state import as_python
from explorer.widgets.session.state import State

PLOT_HEIGHT = 290
MOST_FAULTS = 3


def view_of(state: State) -> dict[str, Any]:
    sentences = _sentences(state)
    said = " ".join(sentence["text"] for sentence in sentences)
    refusal = {"text": state.error, "offers": _offers(state.ways_out)} if state.error else None
    return {
        "phase": state.phase,
        "faults": _faults(state),
        "menus": _menus(state),
        "status": _status(state),
        "controls": controls(state.request),
        "refusal": refusal,
        "sentences": sentences,
        "suggestions": [] if state.phase == "refused" else _offers(state.suggestions),
        "notes": [note for note in _notes(state) if note not in said],
        "is_pinned": state.pinned is not None,
        "is_tuning": state.is_tuning,
        "python": as_python(state.request),
        **_figures(state),
    }


def device_menu(request: Request) -> dict[str, Device]:
    """By label: this machine's GPU, the catalog, and the chosen one if it is neither."""
    menu = {f"{gpu.name} (this GPU)": gpu} if (gpu := driver.attached_gpu()) else {}
    menu |= DEVICES | {name: each for name, each in recorded_devices().items() if name not in DEVICES}
    if request.device not in menu.values():
        menu[request.device.name + " (yours)" * (request.device.name in menu)] = request.device
    return menu


def _menus(state: State) -> dict[str, Any]:
    request = state.request
    examples = [
        {
            "value": each.name,
            "group": "Lessons" if each.name.startswith("Lesson") else type(each.problem).__name__,
        }
        for each in PRESETS
    ]
    preset = next((each for each in PRESETS if each.name == request.example), None)
    is_untouched = preset and preset.config in (request.chooser, request.config)
    if not is_untouched:  # so that picking the example again resets it
        examples.insert(
            0, {"value": "", "label": f"{preset.name} (changed)" if preset else request.problem.title}
        )
    algorithms = dict.fromkeys([*algorithms_for(request.problem), type(request.config)])
    devices = device_menu(request)
    chosen = next(label for label, device in devices.items() if device == request.device)
    gpus = {label: label for label in devices}
    if request.shown_device != request.device:
        gpus[chosen] = f"{request.shown_device.name} (in place of {request.device.name})"
    menus = {
        "example": {"options": examples, "value": request.example if is_untouched else ""},
        "algorithm": {
            "options": [{"value": each.__name__, "label": each.title} for each in algorithms],
            "value": type(request.config).__name__,
        },
        "device": {
            "options": [{"value": key, "label": label} for key, label in gpus.items()],
            "value": chosen,
        },
    }
    if request.shown_device == driver.attached_gpu():
        caches = [{"value": name, "label": f"{name} cache"} for name in ("cold", "warm")]
        menus["cache"] = {"options": caches, "value": request.cache}
    return menus


def _faults(state: State) -> list[str]:
    """A few, since one slip often shows in several ways. A wrong output comes last, and is always among them."""
    found = faults(state.report.trace) if state.report and state.phase != "refused" else []
    if len(found) <= MOST_FAULTS + 1:
        return found
    return [
        *found[: MOST_FAULTS - 1],
        found[-1],
        f"The Lines tab has {len(found) - MOST_FAULTS} more findings.",
    ]


def _status(state: State) -> dict[str, str]:
    report = state.report
    if state.traced_share is not None:
        label = f"tracing… {state.traced_share:.0%}" if state.traced_share else "tracing…"
        return {"kind": "working", "label": label, "help": "Its PTX is running on the CPU."}
    if state.phase in ("compiling", "timing"):
        return {"kind": "working", "label": f"{state.phase}…", "help": "Dimmed figures are out of date."}
    if state.error or not report:
        return {"kind": "refused", "label": "not run", "help": state.error}
    if not report.timing:
        return {"kind": "none", "label": "sizes only", "help": report.missing.get("timing", "")}
    source = report.timing.source
    why = "The chosen GPU is not this machine's." if driver.attached_gpu() else driver.why_no_gpu() or ""
    help = "The output was checked, then timed on this GPU." if is_live(report) else why
    return {
        "kind": source,
        "label": "measured live" if source == "measured" else f"time {source}",
        "help": help,
    }


def _figures(state: State) -> dict[str, Any]:
    """Each figure comes from the newest report that has it, and is stale if that is not the request's."""
    planned, compiled, settled = state.planned, state.compiled, state.report
    is_compiled, is_timed = state.phase in ("timing", "tracing", "settled"), state.phase == "settled"
    is_planned = is_compiled if planned and planned.is_triton else state.phase != "refused"

    def before(report: Report | None) -> Report | None:
        return state.baseline if report is settled else state.comparable_pin or settled

    waiting = theme.message("Nothing to show yet." if state.error else "Working…", height=PLOT_HEIGHT)
    plots = dict.fromkeys(("workspace", "occupancy", "throughput"), waiting)
    if planned:
        plots["workspace"] = workspace_figure(planned, before(planned), height=PLOT_HEIGHT)
    if compiled:
        plots["occupancy"] = occupancy_figure(compiled, height=PLOT_HEIGHT)
    scan = None if state.shows_history else state.scan
    is_scanned = bool(scan and scan.report is settled)
    if scan:
        advice = state.yardsticks.advice
        plots["throughput"] = knob_figure(scan, pinned=state.pinned, advice=advice, height=PLOT_HEIGHT)
    elif settled and (state.shows_history or not _has_live_knob(settled)):
        against = vars(state.yardsticks)
        plots["throughput"] = throughput_figure(
            state.trials, settled, pinned=state.pinned, height=PLOT_HEIGHT, **against
        )
    are_fresh = is_planned, is_compiled, is_timed and (is_scanned or not scan)
    memory = cards.workspace_card(planned or Report(), before(planned))
    work = cards.useful_work_card(planned or Report(), before(planned))
    if not planned and spelling_of(state.request.problem):
        memory, work = cards.SHARED_UNKNOWN, cards.WAVES_UNKNOWN
    shown = (
        (memory, is_planned),
        (cards.occupancy_card(compiled or Report(), before(compiled)), is_compiled),
        (cards.throughput_card(settled or Report(), before(settled), state.yardsticks.peers), is_timed),
        (work, is_planned),
    )
    return {
        "tiles": {"text": cards.tile_line(planned or Report()), "is_stale": not is_planned},
        "cards": [card._asdict() | {"is_stale": not is_fresh} for card, is_fresh in shown],
        "plots": {
            name: {"figure": figure, "is_stale": not is_fresh}
            for (name, figure), is_fresh in zip(plots.items(), are_fresh, strict=True)
        },
        "scanned": scan and scan.knob.name,
        "history": {"is_shown": state.shows_history, "is_offered": bool(state.scan and state.trials)},
    }


def _has_live_knob(report: Report) -> bool:
    assert report.config
    return len(report.config.knobs()) > len(report.config.idle_knobs(report.problem))


def _sentences(state: State) -> list[dict[str, str]]:
    found = [(state.notice, "warning" if state.notice_is_warning else "notice")]
    request, report, baseline = state.request, state.report, state.baseline
    if request.shown_device != request.device:
        why = request.config.refusal(request.problem, request.device)
        found.append((f"This is a what-if on the {request.shown_device.name}. {why}", "notice"))
    if state.pinned and state.pinned.problem and not state.comparable_pin:
        found.append((f"The pin waits on another kind of problem: {state.pinned.problem.title}.", "notice"))
    if report and report.plan and report.device and state.phase != "refused":
        if "trace" in report.missing and not faults(report.trace):
            found.append((report.missing["trace"], "warning"))
        found.append((why_it_does_not_fit(report.plan, report.device) or "", "warning"))
        if baseline:
            against = "Against the pinned config: " if baseline is state.pinned else ""
            found.append((against + what_changed(baseline, report), "lead"))
        found.append((what_limits(report), "plain" if baseline else "lead"))
        if request.chooser:
            found.append(
                (f"{request.chooser.name}: {' '.join(request.reasons)}" * bool(request.reasons), "plain")
            )
        said = " ".join(text for text, _ in found)
        if baseline and baseline.plan:  # a new note is often the whole explanation of a cliff
            fresh = [
                note for note in report.plan.notes if note not in baseline.plan.notes and note not in said
            ]
            found.append((" ".join(fresh), "plain"))
        if report.timing and report.timing.source == "measured":
            found += [(doubt, "warning") for doubt in report.timing.doubts if doubt not in said]
    return [{"text": text, "kind": kind} for text, kind in found if text]


def _notes(state: State) -> list[str]:
    report = state.report
    if not (report and report.plan):
        return []
    doubts = report.timing.doubts if report.timing else ()
    notes = [*state.alternatives, *report.plan.notes, *doubts, *report.missing.values()]
    trace, was_run = report.trace, report.timing and report.timing.is_real and report.timing.checked
    if trace and not trace.stopped and not was_run:
        notes += [verdict(trace), coverage(trace)]
    said = faults(trace)
    return [note for note in dict.fromkeys(notes) if note and note not in said]


def _offers(offers: tuple[Offer, ...]) -> list[dict[str, Any]]:
    return [
        {"label": offer.label, "reason": offer.reason, "effect": offer.effect, "is_gain": offer.is_gain}
        for offer in offers
    ]
