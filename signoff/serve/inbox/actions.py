"""What a person does to a run. Each decision names the item that their page showed."""

from typing import Literal

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from signoff.api.client import Client
from signoff.serve.background import load_team
from signoff.serve.inbox.web import Site, body
from signoff.state.contract import Contract
from signoff.state.errors import BadInput
from signoff.state.runs import Verdict

CONFIRMATIONS = {
    "approved": "Approved.",
    "rejected": "Rejected.",
    "redo": "Sent back.",
    "edited": "Your edit is saved. It now waits for approval.",
    "answered": "Answered.",
}


class Seen(Contract):
    id: str
    digest: str
    stage: str = ""


class Decision(Seen):
    verdict: Verdict
    text: str = ""


class Correction(Seen):
    subject: str
    question: str
    action: Literal["accept", "correct", "not_found", "passage", "quote", "keep", "undo"]
    answer: str = ""
    passage: int | None = None
    quote: str = ""
    source: str = ""
    page: int | None = None


class Drop(Seen):
    task: str


class Comment(Contract):
    file: str
    line: int
    text: str


class Comments(Seen):
    comments: list[Comment]


async def decide(site: Site, request: Request) -> Response:
    sent, client = await body(request, Decision), site.client(request)
    run = client.ledger.runs.find(request.path_params["run"])
    if sent.verdict == "edited":
        await load_team(run.kind)
    await client.decide(run.id, sent.verdict, sent.text, id=sent.id, digest=sent.digest, stage=sent.stage or None)
    return await site.go_on(request, run.id, CONFIRMATIONS[sent.verdict])


async def correct(site: Site, request: Request) -> Response:
    sent = await body(request, Correction)
    client, run = await _for_edit(site, request, sent)
    wishes: dict[str, dict[str, object]] = {
        "accept": {},
        "correct": {"answer": sent.answer},
        "not_found": {"status": "not_found"},
        "passage": {"passage": sent.passage},
        "quote": {"quote": sent.quote, "source": sent.source or None, "page": sent.page},
        "keep": {"keep": True},
        "undo": {"undo": True},
    }
    correction = {"subject": sent.subject, "question": sent.question} | wishes[sent.action]
    await client.correct(run, [correction], digest=sent.digest, stage=sent.stage or None)
    done = {"accept": "accepted", "undo": "as it was read"}.get(sent.action, "corrected")
    return await site.go_on(request, run, f"The cell is {done}.")


async def drop(site: Site, request: Request) -> Response:
    sent = await body(request, Drop)
    client, run = await _for_edit(site, request, sent)
    await client.drop(run, [sent.task], digest=sent.digest, stage=sent.stage or None)
    return await site.go_on(request, run, f"Dropped {sent.task}. The rest is tested again.")


async def comment(site: Site, request: Request) -> Response:
    sent = await body(request, Comments)
    client, run = await _for_edit(site, request, sent)
    if not (comments := [(each.file, each.line, each.text) for each in sent.comments if each.text.strip()]):
        raise BadInput("The comment is empty. Write what should change.")
    await client.comment(run, comments, digest=sent.digest, stage=sent.stage or None)
    return await site.go_on(request, run, "Sent back to the tasks that wrote those lines.")


async def _for_edit(site: Site, request: Request, seen: Seen) -> tuple[Client, str]:
    client = site.client(request)
    run, _ = client.pending(request.path_params["run"], "edited", seen.id, seen.digest)
    await load_team(client.kind(run, seen.stage or None))
    return client, run


async def resume(site: Site, request: Request) -> Response:
    return await site.go_on(request, site.client(request).retry(request.path_params["run"]), "Resumed.")


async def cancel(site: Site, request: Request) -> Response:
    run = await site.client(request).cancel(request.path_params["run"])
    return JSONResponse({"run": run})
