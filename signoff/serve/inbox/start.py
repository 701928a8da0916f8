"""Starting a run from a form, and adding to one."""

import os
import secrets
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from signoff.agents.model.spec import NO_MODEL
from signoff.api import uploads
from signoff.api.settings import with_defaults
from signoff.graphs import registry
from signoff.serve.background import load_team
from signoff.serve.inbox import questions
from signoff.serve.inbox.forms import Form, FormGrants, for_forms, forms
from signoff.serve.inbox.web import Site, body, page
from signoff.state.contract import Contract
from signoff.state.errors import BadInput, nearest
from signoff.tools.concurrency import in_thread

ADDITIONS = ("subjects", "questions")
"""The widgets of the fields that a revision adds to."""
ENTRIES = 5000
ANYONE_ELSE = "*"


class Submission(Contract):
    fields: dict[str, str | list[str]] = {}
    approver: str = ""
    """A person's name, or `*` for anyone but the one who starts the run."""
    key: str = ""
    """Of the page, so that a form that is sent twice starts one run."""
    stage: str = ""


class Text(Contract):
    text: str = ""
    name: str = ""
    delete: bool = False


def choice(site: Site, request: Request) -> Response:
    return page(request, "teams.html", forms=forms(for_forms(site.grants)).values())


def form(site: Site, request: Request) -> Response:
    model = with_defaults(site.grants.options).get("model")
    people = dict.fromkeys([site.access.owner.name, *(person.name for person in site.access.people.all())])
    return page(
        request,
        "form.html",
        form=_form(site, request.path_params["team"]),
        key=secrets.token_hex(8),
        model=None if model == NO_MODEL else model,
        approvers=site.grants.options.get("approver") or people,
        **widgets(site),
    )


def widgets(site: Site) -> dict[str, Any]:
    """What the widgets of any form need to be drawn."""
    sets = questions.QuestionSets(site.background.client.home).all()
    return {"sets": sets, "grants": site.grants, "limits": uploads.LIMITS, "largest": uploads.FILE_BYTES}


def additions(site: Site, kind: str) -> Form:
    whole = _form(site, kind)
    return replace(whole, fields=[field for field in whole.fields if field.widget in ADDITIONS])


async def start(site: Site, request: Request) -> Response:
    sent, client = await body(request, Submission), site.client(request)
    form = await in_thread(_form, site, request.path_params["team"])
    fields, batches = form.request(sent.fields, site.uploads)
    grants = _with_approver(with_uploads(site, batches), sent.approver)
    try:
        run = await grants.start(client, form.kind, fields, {}, f"form:{client.user}:{sent.key}" if sent.key else None)
    except BadInput as error:
        raise BadInput(form.reworded(str(error))) from None
    site.background.drive(run)
    return JSONResponse({"run": run, "goto": f"/runs/{run}"})


async def add(site: Site, request: Request) -> Response:
    """More questions or subjects. Only the cells that are new are read, and a person approves them."""
    sent, client = await body(request, Submission), site.client(request)
    run, stage = client.ledger.runs.find(request.path_params["run"]), sent.stage or None
    await load_team(kind := client.kind(run.id, stage))
    form = await in_thread(additions, site, kind)
    fields, batches = form.request(sent.fields, site.uploads)
    if not fields:
        raise BadInput("Add a question or a subject first.")
    try:
        fields = await in_thread(with_uploads(site, batches).confine, registry.request(kind), fields)
        granted = run.options.granted
        granted = granted and granted | {"uploads": [*granted.get("uploads", ()), *map(str, batches)]}
        await client.revise(run.id, fields, {"granted": granted, "yes": False}, stage)
    except BadInput as error:
        raise BadInput(form.reworded(str(error))) from None
    return await site.go_on(request, run.id, "Added. Only the new cells are read.")


def with_uploads(site: Site, batches: tuple[Path, ...]) -> FormGrants:
    return replace(for_forms(site.grants), uploads=batches)


def _with_approver(grants: FormGrants, choice: str) -> FormGrants:
    """A form can narrow the server's own rule, and never widen it."""
    if choice == ANYONE_ELSE:
        return replace(grants, options={**grants.options, "other_approver": True})
    if choice and choice not in (allowed := grants.options.get("approver") or [choice]):
        raise BadInput(f"{choice} cannot approve on this server. {nearest(choice, allowed)}")
    return replace(grants, options={**grants.options, "approver": [choice]}) if choice else grants


def _form(site: Site, id: str) -> Form:
    offered = forms(for_forms(site.grants))
    if id not in offered:
        raise BadInput(f"There is no team '{id}' here. {nearest(id, offered)}")
    if lacks := offered[id].lacks:
        raise BadInput(f"This team is not available. Whoever starts the server would have to give it {lacks}.")
    return offered[id]


async def upload(site: Site, request: Request) -> Response:
    name = request.path_params["name"]
    await site.uploads.store(name, request.stream(), int(request.headers.get("content-length", 0)))
    return JSONResponse({"source": uploads.PREFIX + name})


async def browse(site: Site, request: Request) -> Response:
    """What a form could name in a folder. With no folder, the server's roots."""
    folder = (await body(request, Text)).text.rstrip("/")
    if not folder:
        return JSONResponse({"entries": [f"{root}/" for root in site.grants.roots]})
    is_sent = folder.startswith(uploads.PREFIX)
    path = site.uploads.locate(folder.removeprefix(uploads.PREFIX))[1] if is_sent else site.grants.path(folder)
    return JSONResponse({"entries": [f"{folder}/{name}" for name in await in_thread(_entries, path)]})


def _entries(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            shown = (entry for entry in entries if not entry.name.startswith(".") and entry.name.isprintable())
            return sorted(entry.name + "/" * entry.is_dir() for entry in islice(shown, ENTRIES))
    except OSError:
        return []


async def read_questions(site: Site, request: Request) -> Response:
    return JSONResponse({"questions": questions.read_questions((await body(request, Text)).text)})


async def keep_questions(site: Site, request: Request) -> Response:
    sent, sets = await body(request, Text), questions.QuestionSets(site.background.client.home)
    name = " ".join(sent.name.split())[:100]
    if sent.delete:
        sets.delete(name)
    else:
        sets.add(name, questions.read_questions(sent.text))
    return JSONResponse({"notice": f"The set “{name}” is {'deleted' if sent.delete else 'saved'}.", "sets": sets.all()})
