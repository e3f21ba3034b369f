"""The network view: whether it fits, what takes the time, and on which GPU."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ipywidgets

from explorer.analysis.analyze import DeviceLike, device_or_default
from explorer.analysis.vendor_leads import VENDOR_LEADS
from explorer.core.conv import LAYOUT_NAMES
from explorer.errors import ExplorerError
from explorer.figures.network import budget_figure, layers_figure
from explorer.figures.network_totals import gpus_figure, kinds_figure, memory_figure
from explorer.hardware.catalog import DEVICES
from explorer.networks import answers, display
from explorer.networks.comparison import NetworkComparison
from explorer.networks.memory import memory_of
from explorer.networks.network import Network
from explorer.networks.report import NetworkReport
from explorer.recorded.gpus import gpu_name
from explorer.tuning.compare import gpus_by_name
from explorer.units import format_bytes
from explorer.widgets.base import hosts, lifetime
from explorer.widgets.base.parts import Words, row, snug
from explorer.widgets.base.plot import Plot, Point
from explorer.widgets.base.transfer import Downloads
from explorer.widgets.inspector import Inspector
from explorer.widgets.network_sizes import Sizes
from explorer.widgets.session.work import describe

_BUDGETS = {format_bytes(size): size for size in (0, *(2**power for power in range(16, 33, 2)))}
_OWN_LAYOUT = "each kernel's own"  # a menu shows the value None as a blank
_SETTLING_SECONDS = 0.1  # a slider that is still moving starts no search
_OUTDATED = "te-outdated"


class _Overtaken(Exception):
    """A newer choice has made this analysis pointless."""


class _Panel(ipywidgets.VBox):
    """A plot that is dimmed until it is next shown."""

    def __init__(self) -> None:
        self.plot = Plot()
        super().__init__([self.plot], layout={"flex": "1 1 300px", "min_width": "0"})

    def show(self, figure: Any) -> None:
        self.plot.show(figure)
        self.remove_class(_OUTDATED)


class NetworkView(ipywidgets.VBox):
    def __init__(self, network: Network, device: DeviceLike = None) -> None:
        self.network = network
        self.report: NetworkReport | None = None  # for the present choices, once it is in
        self.comparison: NetworkComparison | None = None  # of the GPUs that are in so far
        self._before: tuple[Network, str] | None = None  # the last total, and of which network
        self._lock, self._resizing, self._overtaken = threading.Lock(), threading.Lock(), threading.Event()
        home = device_or_default(device)
        self._devices = {name: each for name, each in DEVICES.items() if each.capability} | {home.name: home}
        self._devices |= {each.name: each for each in gpus_by_name().values()}
        self.device = labelled_menu("GPU", list(self._devices), value=home.name)
        self.sizes = Sizes(network, self._start)
        self.batch = self.sizes.batch
        self.tensor_layout = labelled_menu("layout", [_OWN_LAYOUT, *LAYOUT_NAMES])
        self.budget = labelled_menu("workspace budget", [("none", -1), *_BUDGETS.items()])
        self.side_by_side = ipywidgets.Checkbox(
            _is_quick(network), description="GPUs side by side", indent=False, layout={"width": "auto"}
        )
        self.downloads = Downloads(
            {
                "Export CSV": lambda folder: self._finished().to_csv(self._named(folder, "csv")),
                "Export page": lambda folder: self._finished().to_html(self._named(folder, "html")),
            }
        )
        self.words, self.totals, self.table, self.gpu_table = Words(), *(ipywidgets.HTML() for _ in range(3))
        self.heading = Words()
        self.words.layout.min_height = "3.5em"  # so that the plots stay still while the sentences change
        self.memory, self.kinds, self.gpus = _Panel(), _Panel(), _Panel()
        self.layers, self.curve = (
            Plot(layout={"flex": f"{share} 1 300px", "min_width": "0"}) for share in (4, 1)
        )
        self.inspector = Inspector()
        self.layers.on_click(self._open)
        self.gpus.plot.on_click(self._choose_gpu)
        choices = (self.device, self.tensor_layout, self.budget, self.side_by_side)
        for choice in choices:
            choice.observe(self._start, "value")
        hint = Words()
        hint.say("Click a layer's bar to open it in the dashboard.")
        self._details = ipywidgets.VBox([hint, row(self.layers, self.curve), self.inspector, self.table])
        super().__init__(
            [
                row(*choices, self.downloads),
                self.sizes.box,
                self.heading,
                self.words,
                row(self.memory, self.kinds, self.gpus),
                self.totals,
                self.gpu_table,
                self._details,
            ]
        )
        lifetime.close_with_cell(self)
        self._start()

    def load(self, network: Network) -> "NetworkView":
        """Show another network under the same choices. A size that was never chosen follows the file."""
        self.sizes.load(network)
        was_quick, self.network = _is_quick(self.network), network
        if self.side_by_side.value == was_quick != _is_quick(network):
            self.side_by_side.value = not was_quick  # which starts it
        else:
            self._start()
        return self

    def wait(self) -> "NetworkView":
        """Until the analysis for the present choices is in."""
        if self._thread.is_alive():
            self._thread.join()
        return self

    def _start(self, _change: Any = None) -> None:
        with self._lock:
            self._overtaken.set()
            self._overtaken, self.report, self.comparison = threading.Event(), None, None
        self.inspector.clear()
        for part in (self.memory, self.kinds, self.gpus, self.totals, self.gpu_table, self._details):
            part.add_class(_OUTDATED)
        for part in (self.gpus, self.gpu_table):
            part.layout.display = None if self.side_by_side.value else "none"
        has_images = any(layer.problem.layouts for layer in self.network.layers)
        self.tensor_layout.layout.display = None if has_images else "none"
        self._thread = threading.Thread(target=self._work, args=(self._overtaken, self.network), daemon=True)
        self._thread.run() if hosts.is_colab() else self._thread.start()

    def _work(self, overtaken: threading.Event, loaded: Network) -> None:
        """Arithmetic repaints first, this GPU's times next, and the other GPUs last."""

        @contextmanager
        def painting() -> Iterator[None]:
            with self._lock:
                if overtaken.is_set() or self.comm is None:
                    raise _Overtaken
                yield

        def say(text: str) -> None:
            with painting():
                self.words.say(text)

        device, (batch, dims) = self._devices[self.device.value], self.sizes.chosen
        choices: dict[str, Any] = {
            "layout": None if self.tensor_layout.value == _OWN_LAYOUT else self.tensor_layout.value,
            "workspace_limit": None if self.budget.value < 0 else self.budget.value,
        }
        with suppress(_Overtaken):
            try:
                with self._resizing:  # an ONNX graph is read again, which may take seconds
                    if overtaken.is_set():
                        return
                    network = loaded.with_dims(dims).with_batch(batch)
                memory = memory_of(network, device)
                opening = f"{answers.fit_sentence(memory)} Choosing configs"
                with painting():
                    self.memory.show(memory_figure(memory))
                    self.heading.say(f"{answers.summary(network)}.")
                    self.words.say(f"{opening}…")
                overtaken.wait(_SETTLING_SECONDS)
                report = network.analyze(
                    device,
                    progress=lambda done, of: say(f"{opening}: {done} of {of} distinct layers…"),
                    **choices,
                )
                with painting():
                    said = self._show(report, loaded)
                others = [gpu for gpu in gpus_by_name().values() if gpu_name(gpu) != gpu_name(device)]
                reports = {device.name: report}
                for gpu in others if self.side_by_side.value else ():
                    with painting():
                        self._show_gpus(reports, report)
                    waiting = f"{said} Now on {gpu.name}…"
                    reports[gpu.name] = network.analyze(
                        gpu, progress=lambda *_, text=waiting: say(text), **choices
                    )
                with painting():
                    verdict = self._show_gpus(reports, report).sentence if len(reports) > 1 else ""
                    self.words.say(" ".join(filter(None, (said, verdict))))
            except Exception as error:
                say(describe(error))  # which raises again if it was overtaken

    def _show(self, report: NetworkReport, loaded: Network) -> str:
        sentences = [display.answer(report), *(note for note in report.notes if note in VENDOR_LEADS)]
        now = (loaded, answers.timed(report)) if report.is_complete else None
        if now and self._before and self._before[0] is loaded and self._before[1] != now[1]:
            sentences.append(f"Before this change it took {self._before[1]}.")
        self.report, self._before = report, now
        self.totals.value, self.table.value = display.totals_html(report), display.details_html(report)
        self.memory.show(memory_figure(report.memory))
        self.kinds.show(kinds_figure(report))
        self.layers.show(layers_figure(report))
        self.curve.show(budget_figure(report))
        for part in (self.totals, self._details):
            part.remove_class(_OUTDATED)
        return " ".join(sentences)

    def _show_gpus(self, reports: dict[str, NetworkReport], chosen: NetworkReport) -> NetworkComparison:
        self.comparison = NetworkComparison(dict(reports))
        self.gpus.show(gpus_figure(self.comparison, chosen))
        self.gpu_table.value = display.framed("", display.table_html(*self.comparison.table()))
        self.gpu_table.remove_class(_OUTDATED)
        return self.comparison

    def _choose_gpu(self, point: Point) -> None:
        if point["customdata"] in self._devices:
            self.device.value = point["customdata"]

    def _open(self, point: Point) -> None:
        report, index = self.report, point["customdata"]
        if report and index < len(report.groups) and (chosen := report.groups[index].layers[0].report):
            self.layers.show(layers_figure(report, index))
            self.inspector.show(chosen)

    def _finished(self) -> NetworkReport:
        if self.report is None:
            raise ExplorerError("There is nothing to export until the configs are chosen.")
        return self.report

    def _named(self, folder: Path, suffix: str) -> Path:
        name = Path(self.network.name)
        stem = name.stem if name.suffix[1:].isalpha() else name.name  # not qwen2 for qwen2.5-7b
        return folder / f"{stem[:60]}-layers.{suffix}"


def labelled_menu(label: str, options: Any, **settings: Any) -> ipywidgets.Dropdown:
    return ipywidgets.Dropdown(options=options, description=label, **settings, **snug())


def _is_quick(network: Network) -> bool:
    """A transformer has few distinct layers, so other GPUs take seconds. Colab would wait for them."""
    return bool(network.whole) and not hosts.is_colab()
