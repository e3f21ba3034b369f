"""A lesson's questions: a prediction with buttons, and an exercise with a typed answer."""

from collections.abc import Callable

import ipywidgets

from explorer.errors import ExplorerError
from explorer.figures import theme
from explorer.widgets.answers import Answer, checked_unit, read_answer, unit_named, with_unit
from explorer.widgets.base import lifetime
from explorer.widgets.base.parts import Words, as_html, row


class Question(ipywidgets.VBox):
    children: tuple[ipywidgets.Widget, ...]

    def __init__(self, lead: str, question: str, *controls: ipywidgets.Widget) -> None:
        self.feedback = Words()
        asking = ipywidgets.HTML(
            as_html(f"{lead} {question}", "line-height:1.4;margin:4px 0;font-weight:600")
        )
        frame = {"border": f"1px solid {theme.CURRENT}", "padding": "2px 10px", "max_width": "60em"}
        super().__init__([asking, row(*controls), self.feedback], layout=frame)
        lifetime.close_with_cell(self)


class Prediction(Question):
    def __init__(self, question: str, options: list[str], answer: str, why: str) -> None:
        if answer not in options:
            raise ExplorerError(f"The answer {answer!r} is not among the options, {options}.")
        buttons = [_button(option) for option in options]
        super().__init__("Predict:", question, *buttons)
        for button in buttons:
            verdict = "Yes" if button.description == answer else f"Not “{button.description}”, but “{answer}”"
            button.on_click(lambda _, verdict=verdict: self.feedback.say(f"{verdict}. {why}"))


class Exercise(Question):
    """`tolerance` is relative. `setting` makes a view of the state that the question is about."""

    def __init__(
        self,
        question: str,
        answer: float,
        hint: str,
        tolerance: float = 0.0,
        *,
        unit: str | None = None,
        setting: Callable[[], ipywidgets.Widget] | None = None,
    ) -> None:
        self.question, self.answer, self._hint, self._tolerance = question, answer, hint, tolerance
        self.unit = unit_named(question) if unit is None else checked_unit(unit)
        self.view: ipywidgets.Widget | None = None
        self.entry = ipywidgets.Text(
            placeholder="a number", continuous_update=False, layout={"width": "12em"}
        )
        buttons = [_button("Check"), _button("Hint")]
        buttons[0].on_click(self._check)
        buttons[1].on_click(lambda _: self.feedback.say(f"Hint: {hint}"))
        if setting:
            buttons.append(_button("Open this setting"))
            buttons[2].on_click(lambda _: self._open(setting))
        super().__init__("Exercise:", question, self.entry, *buttons)
        self.entry.observe(self._check, "value")

    def _open(self, setting: Callable[[], ipywidgets.Widget]) -> None:
        """Afresh each time, since the reader may have turned its knobs."""
        old, self.view = self.view, setting()
        self.layout.max_width = None
        self.children = (*(each for each in self.children if each is not old), self.view)
        if old:
            lifetime.close_tree(old)

    def _check(self, _event: object) -> None:
        try:
            given = read_answer(self.entry.value, self.unit, self.question)
        except ExplorerError as error:
            self.feedback.say(str(error))
            return
        if given.matches(self.answer, self._tolerance):
            self.feedback.say(f"Right: {self._spelled(self.answer)}.")
        elif given.is_converted:
            is_only_unit = Answer(given.as_typed).matches(self.answer, self._tolerance)
            advice = "The number is right, but look at its unit." if is_only_unit else self._hint
            self.feedback.say(f"Not yet: that is {self._spelled(given.value)}. {advice}")
        else:
            self.feedback.say(f"Not yet. {self._hint}")

    def _spelled(self, value: float) -> str:
        digits = f"{value:,.2f}".rstrip("0").rstrip(".") if 1 <= abs(value) < 1e15 else f"{value:.3g}"
        return with_unit(digits, self.unit)


def _button(label: str) -> ipywidgets.Button:
    return ipywidgets.Button(description=label, layout={"width": "auto"})
