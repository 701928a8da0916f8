"""A waiting run in a notebook, with buttons. Each is bound to the item that is drawn above it."""

from collections.abc import Callable
from copy import copy
from typing import Any

from ipywidgets import HTML, Button, HBox, Layout, Text, Textarea, VBox  # type: ignore[import-untyped]

from signoff.api.display import values as display
from signoff.api.handle import Run
from signoff.state.display import plain
from signoff.state.errors import SignoffError
from signoff.state.views import PendingView


class Panel:
    """It decides through a handle of its own, so the notebook's handle may move on without changing a button."""

    def __init__(self, run: Run) -> None:
        self.origin, self.run, self.box = run, copy(run), VBox()
        self.draw()

    def bundle(self) -> dict[str, Any]:
        return {kind: data for kind, data in self.box._repr_mimebundle_().items() if kind != "text/plain"}

    def draw(self, problem: str = "") -> None:
        parts = [HTML(display.of_run(self.run._view, pending=False))]
        for item in self.run.pending:
            parts += [HTML(display.of_item(item)), self.approval(item) if item.kind == "approval" else self.ask(item)]
        self.box.children = [*parts, HTML(display.of_problem(problem))] if problem else parts

    def approval(self, item: PendingView) -> VBox:
        run, why, edit = copy(self.run), Text(placeholder="Reason"), Button(description="Edit")
        buttons = [
            self.button("Approve", lambda: run.approve(item.id), "success"),
            edit,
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

    def ask(self, item: PendingView) -> HBox:
        run, text = copy(self.run), Text(placeholder="Your answer")

        def choice(answer: str) -> Button:
            return self.button(answer, lambda: run.answer(answer, id=item.id), "primary")

        if item.choices:
            return _row(*map(choice, item.choices))
        return _row(text, self.button("Answer", lambda: run.answer(text.value, id=item.id), "primary"))

    def button(self, label: str, decide: Callable[[], Run], style: str = "") -> Button:
        def clicked(_: Button) -> None:
            before = self.box.children
            self.box.children = [before[0], HTML("Working…")]
            try:
                decide()
            except (SignoffError, KeyboardInterrupt) as error:
                self.show_outcome(before, str(error) or "Stopped, and nothing is lost.")
            else:
                self.show_outcome(before, "")

        button = Button(description=plain(label), button_style=style)
        button.on_click(clicked)
        return button

    def show_outcome(self, before: tuple[Any, ...], problem: str) -> None:
        """When a decision was refused and the run stands as it did, what the person typed is kept."""
        shown = self.run.pending
        self.origin._view = self.run.refresh()._view
        if problem and shown == self.run.pending:
            self.box.children = [*before[: 1 + 2 * len(shown)], HTML(display.of_problem(problem))]
        else:
            self.draw(problem)


def _row(*widgets: Any) -> HBox:
    return HBox(widgets, layout=Layout(flex_flow="row wrap"))
