"""A team's form, made from its request type or its file's inputs, and the request that a filled form stands for."""

import datetime
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from signoff.api.uploads import PREFIX, Uploads
from signoff.graphs import registry
from signoff.runtime.permissions import takes_command, takes_data
from signoff.serve.grants import Grants
from signoff.serve.inbox.questions import read_questions
from signoff.state.contract import pretty
from signoff.state.errors import BadInput, nearest
from signoff.state.request import Flag, TeamRequest
from signoff.state.teamfile import Input
from signoff.teamfiles import loading

Widget = Literal[
    "text", "long", "number", "date", "switch", "choice", "path", "lines", "questions", "file", "sources", "subjects"
]
Filled = Mapping[str, str | list[str]]

TITLES = {"research": "Read documents", "debug": "Find a bug", "change": "Change code", "do": "Give a goal"}
WORDING = {
    "question": ("Title or question", "With no list of questions below, this one is asked."),
    "subjects": ("Subjects to compare", "Each file or folder is a subject. Give two rows one name to join them."),
    "asks": ("Questions", "One to a line. You can paste them from a spreadsheet."),
    "sources": ("Documents for all subjects", "Read for every subject, or as a whole if you name no subject."),
    "out": ("Also save to", "A file on the server, written on approval. You can download the result without it."),
    "repo": ("Repository", "A git checkout on the server."),
    "test": ("Test command", ""),
    "good": ("Last good commit", ""),
    "each": ("One task for each", "A pattern of files or folders, such as src/**/*.py"),
    "grid": ("Table of questions", ""),
    "min_sources": ("Sources for each answer", ""),
    "dirty": ("Include uncommitted work", ""),
    "step_back": ("Search of the history", ""),
    "web": ("Search the web", ""),
}
"""A label and a help for fields whose flags read badly in a form. Any other field is named after its flag."""
PROMINENT = ("repo", "test", "worker", "each", "log")
"""With a team's argument, sources and questions, the fields that are not folded away."""
_FLAG = re.compile(r"--([a-z][\w-]+)(?: [A-Z][A-Z_=]+\b)?")


@dataclass(frozen=True)
class Field:
    name: str
    widget: Widget
    label: str
    help: str = ""
    default: str = ""
    choices: list[str] = field(default_factory=list)
    """All that a `choice` can be. For any other widget, suggestions."""
    is_required: bool = False
    is_folded: bool = False
    parse: Callable[[list[str]], Any] = list
    """From the lines of a `lines` widget to the value."""


@dataclass(frozen=True)
class Form:
    id: str
    kind: str
    title: str
    about: str
    fields: list[Field]
    file: Path | None = None
    """The team file whose inputs the fields are."""
    lacks: str = ""
    """If it cannot be used, what the server would have to be given."""
    secrets: list[str] = field(default_factory=list)
    """Inputs that come from the server's environment."""

    def request(self, filled: Filled, uploads: Uploads) -> tuple[dict[str, Any], tuple[Path, ...]]:
        """The team's fields, and the batches of uploads that they name."""
        names = [each.name for each in self.fields]
        if unknown := [name for name in filled if name.removesuffix(".name") not in names]:
            raise BadInput(f"This form has no field '{unknown[0]}'. {nearest(unknown[0], names)}")
        reader = _Reader(filled, uploads)
        values = {each.name: value for each in self.fields if (value := reader.value(each))}
        return {"file": str(self.file), "inputs": values} if self.file else values, tuple(reader.batches)

    def reworded(self, message: str) -> str:
        """A team's refusal, with this form's labels in place of its flags."""
        flags = {} if self.file else registry.request(self.kind).flags()
        labels = {(flags[f.name].name or f.name).replace("_", "-"): f.label for f in self.fields if f.name in flags}
        message = re.sub(r" For example: signoff .*| Add --input \S+=VALUE\.", "", message)
        message = re.sub(r"\S*/uploads/[0-9a-f]{16}/", "", message)
        message = re.sub(r"\badd --model \S*NAME", "have the server started with --model", message)
        return _FLAG.sub(lambda found: f"“{labels[found[1]]}”" if found[1] in labels else found[0], message)


@dataclass(frozen=True)
class FormGrants(Grants):
    """What a form may ask for. Unlike another agent, a person can send documents, and names all that is read."""

    def fields(self, kind: str) -> list[str]:
        model = registry.request(kind)
        if kind == "team":
            return list(model.flags())
        return [name for name, flag in model.flags().items() if self._offers(name, flag)]

    def confine(self, model: type[TeamRequest], fields: Mapping[str, Any]) -> dict[str, Any]:
        """The fields with their paths made real, if all of them may be named."""
        return {name: self._confined(model.flags()[name], value) for name, value in fields.items()}

    def _offers(self, name: str, flag: Flag) -> bool:
        if takes_command(flag):
            return self.allows(flag.needs) or bool(self.commands)
        if name in ("teams", "inputs", "then") or not self.allows(flag.needs):
            return False
        return bool(self.roots) or not flag.names or (takes_data(flag) and name != "out")

    def _all_roots(self, model: type[TeamRequest]) -> dict[str, Any]:
        return {}


def for_forms(grants: Grants) -> FormGrants:
    return FormGrants(**vars(grants))


def forms(grants: FormGrants) -> dict[str, Form]:
    found = {kind: _of_team(kind, grants) for kind in registry.TEAMS if kind != "team"}
    for number, file in enumerate(dict.fromkeys(grants.teams), 1):
        form = _of_file(file)
        id = form.id if form.id not in found and re.fullmatch(r"[\w.-]+", form.id) else f"team-{number}"
        found[id] = replace(form, id=id)
    return found


def _of_team(kind: str, grants: FormGrants) -> Form:
    model, lacks = registry.request(kind), []
    flags = model.flags()
    if not grants.roots and any(flag.names == "repo" and model.model_fields[n].default for n, flag in flags.items()):
        lacks.append("--root DIR")
    if not grants.may_start(model):
        lacks.append("--command CMD")
    fields = [_of_flag(name, flags[name], model, grants) for name in grants.fields(kind)]
    title = TITLES.get(kind, kind.capitalize())
    return Form(kind, kind, title, f"{registry.TEAMS[kind]}.", fields, lacks=" and ".join(lacks))


def _of_flag(name: str, flag: Flag, model: type[TeamRequest], grants: FormGrants) -> Field:
    widget, choices = _widget(name, flag, model.model_fields[name].annotation), []
    label, help = _wording(name)
    label += ", in seconds" * (flag.metavar == "SECONDS")
    if takes_command(flag):
        widget, choices = "text" if grants.allows(flag.needs) else "choice", list(grants.commands)
    is_prominent = flag.positional or name in PROMINENT or widget in ("subjects", "sources", "questions")
    if model.model_fields.keys() >= {"goal", "subjects"}:  # the supervisor takes every team's flags, and needs none
        is_prominent = flag.positional or name in ("sources", "repo", "test")
        label, help = ("Documents", "") if name == "sources" else (label, help)
    default = str(grants.roots[0]) if flag.names == "repo" and model.model_fields[name].default and grants.roots else ""
    help = help or _FLAG.sub(lambda found: f"“{_wording(found[1].replace('-', '_'))[0]}”", flag.help)
    return Field(name, widget, label, help, default, choices, is_folded=not is_prominent, parse=flag.parse or list)


def _wording(name: str) -> tuple[str, str]:
    return WORDING.get(name, (name.replace("_", " ").capitalize(), ""))


def _widget(name: str, flag: Flag, annotation: Any) -> Widget:
    shape, inner = get_origin(annotation), {annotation, *get_args(annotation)}
    if flag.names == "sources":
        return "subjects" if shape is dict else "sources"
    if flag.names:
        return "file" if takes_data(flag) and name != "out" else "path"
    if shape in (list, dict):
        return "questions" if flag.metavar == "QUESTION" else "lines"
    if datetime.date.__name__ in str(annotation):
        return "date"
    if bool in inner:
        return "switch"
    return "number" if inner & {int, float} else "long" if flag.positional and flag.metavar != "QUESTION" else "text"


def _of_file(file: Path) -> Form:
    try:
        team = loading.load(file)
    except BadInput as error:
        return Form(file.stem, "team", file.name, str(error), [], file, lacks="a team file that is valid")
    fields = [_of_input(name, spec) for name, spec in team.inputs.items() if not spec.secret]
    secrets = [name for name, spec in team.inputs.items() if spec.secret]
    return Form(
        team.name, "team", team.name, team.description or f"The team in {file.name}.", fields, file, "", secrets
    )


def _of_input(name: str, spec: Input) -> Field:
    widgets: dict[str, Widget] = {"string": "long", "number": "number", "integer": "number"}
    choices = ["true", "false"] if spec.kind == "boolean" else [pretty(choice) for choice in spec.choices]
    help = f"{spec.description} In JSON." if spec.kind in ("array", "object") else spec.description
    default = "" if spec.default is None else pretty(spec.default)
    widget = "choice" if choices else widgets.get(spec.kind, "long")
    return Field(name, widget, name.replace("_", " ").capitalize(), help.strip(), default, choices, spec.is_required)


class _Reader:
    def __init__(self, filled: Filled, uploads: Uploads) -> None:
        self.filled, self.uploads = filled, uploads
        self.batches: dict[Path, None] = {}

    def value(self, field: Field) -> Any:
        texts = self._texts(field.name)
        if field.widget == "subjects":
            return self._subjects(self._texts(f"{field.name}.name"), texts)
        if field.widget == "sources":
            return [self._source(text) for text in texts if text]
        text = texts[-1] if texts else ""
        if field.widget == "questions":
            return read_questions(text)
        if field.widget == "lines":
            return field.parse([line.strip() for line in text.splitlines() if line.strip()])
        return self._source(text) if field.widget == "file" else text

    def _texts(self, name: str) -> list[str]:
        given = self.filled.get(name, [])
        return [text.strip() for text in ([given] if isinstance(given, str) else given)]

    def _subjects(self, names: list[str], sources: list[str]) -> dict[str, list[str]]:
        subjects: dict[str, list[str]] = {}
        if len(names) != len(sources):
            raise BadInput("Each subject needs a name and a source.")
        for name, source in zip(names, sources, strict=True):
            if source and not name:
                raise BadInput(f"{source.rstrip('/').rpartition('/')[2]} has no subject's name. Type one beside it.")
            if name:
                subjects.setdefault(name, []).extend([self._source(source)] if source else [])
        return subjects

    def _source(self, text: str) -> str:
        if not text.startswith(PREFIX):
            return text
        batch, path = self.uploads.locate(text.removeprefix(PREFIX))
        self.batches[batch] = None
        return str(path)
