"""A waiting run in a notebook, with buttons. Each is bound to the item that is drawn above it."""

from collections.abc import Callable
from copy import copy
from typing import Any

from ipywidgets import HTML, Button, HBox, Layout, Text, Textarea, VBox  # type: ignore[import-untyped]

from signoff.api.display.notebook import html, run_html
from signoff.state import answers
from signoff.state.display import plain
from signoff.state.errors import SignoffError
from signoff.state.views import PendingView


class Panel:
    """Buttons decide through copies of the `Run`, so neither the notebook nor a double click moves them on."""

    def __init__(self, run: Any) -> None:
        self.origin, self.run = run, copy(run)
        self.box, self.problem = VBox(), HTML()
        self.draw()

    def bundle(self) -> dict[str, Any]:
        return {kind: data for kind, data in self.box._repr_mimebundle_().items() if kind != "text/plain"}

    def draw(self) -> None:
        parts = [HTML(run_html(self.run._view, with_pending=False))]
        for item in self.run.pending:
            controls = self.approval(item) if item.kind == "approval" else self.question(item)
            parts += [HTML(html("pending", item)), controls]
        self.box.children = [*parts, self.problem]

    def approval(self, item: PendingView) -> VBox:
        run = copy(self.run)
        why, edit = Text(placeholder="Reason"), Button(description="Edit")
        buttons = [
            self.button("Approve", lambda: run.approve(item.id), "success"),
            *([edit] if run._view.offers_edit(item) else []),
            self.button("Send back", lambda: run.reject(why.value, redo=True, id=item.id), "warning"),
            self.button("Reject", lambda: run.reject(why.value, id=item.id), "danger"),
        ]
        controls = VBox([_row(*buttons, why)])

        def open_editor(_: Button) -> None:
            text = Textarea(item.content, rows=16, layout=Layout(width="99%"))
            save = self.button("Save", lambda: run.edit(text.value, id=item.id), "primary")
            controls.children = [text, _row(save, self.button("Discard", lambda: run))]

        edit.on_click(open_editor)
        return controls

    def question(self, item: PendingView) -> HBox:
        run, text = copy(self.run), Text(placeholder="Your answer")

        def choice(answer: str) -> Button:
            return self.button(answer, lambda: run.answer(answer, id=item.id), "primary")

        def typed() -> object:
            return run.answer(answers.read(text.value, item.answer_schema), id=item.id)

        if item.choices:
            return _row(*map(choice, item.choices))
        return _row(text, self.button("Answer", typed, "primary"))

    def button(self, label: str, decide: Callable[[], object], style: str = "") -> Button:
        button = Button(description=plain(label), button_style=style)
        button.on_click(lambda _: self.press(decide))
        return button

    def press(self, decide: Callable[[], object]) -> None:
        """When a decision is refused and the run stands as it did, what the person typed is kept."""
        widgets, items, problem = self.box.children, self.run.pending, ""
        self.box.children = [widgets[0], HTML("Working…")]
        try:
            decide()
        except (SignoffError, KeyboardInterrupt) as error:
            problem = str(error) or "Stopped, and nothing is lost."
        self.origin._view = self.run.refresh()._view
        self.problem.value = html("problem", problem) if problem else ""
        if problem and items == self.run.pending:
            self.box.children = widgets
        else:
            self.draw()


def _row(*widgets: Any) -> HBox:
    return HBox(widgets, layout=Layout(flex_flow="row wrap"))
