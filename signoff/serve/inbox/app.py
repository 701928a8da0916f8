"""The inbox's routes."""

import mimetypes
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from signoff.serve.background import Background, load_team
from signoff.serve.inbox import pages
from signoff.state.contract import Contract, digest
from signoff.state.errors import BadInput, SignoffError, explain
from signoff.state.runs import Verdict

# Windows takes these from its registry, which may call a script plain text. A browser would then refuse to run it.
mimetypes.add_type("text/javascript", ".js")
mimetypes.add_type("text/css", ".css")


class Decision(Contract):
    verdict: Verdict
    id: str
    digest: str
    """Of the item as the page showed it."""
    text: str = ""


class Inbox:
    def __init__(self, background: Background) -> None:
        self.client, self.background = background.client, background

    def app(self) -> Starlette:
        routes = [
            Route("/", _page(self.listing)),
            Route("/runs/{run}", _page(self.review)),
            Route("/runs/{run}/work", _page(self.work)),
            Route("/runs/{run}/decide", self.decide, methods=["POST"]),
            Route("/runs/{run}/resume", self.resume, methods=["POST"]),
            Route("/runs/{run}/cancel", self.cancel, methods=["POST"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ]
        return Starlette(routes=routes, exception_handlers={SignoffError: _refuse})

    def listing(self) -> str:
        runs = self.client.ledger.runs
        live = [
            run.model_copy(update={"status": runs.status(run)}) if run.status == "running" else run
            for run in runs.all()
        ]
        return pages.listing(live, self._asking())

    def review(self, run: str) -> str:
        return pages.review(self.background.get(run), self._asking())

    def work(self, run: str) -> str:
        view = self.background.get(run)
        return pages.work(view, self._asking(), self.client.trace(view.run))

    def _asking(self) -> dict[str, Sequence[str]]:
        """What each run needs a person for."""
        ledger = self.client.ledger
        return {**ledger.pauses.kinds(), **{run: ["not published"] for run in sorted(ledger.effects.unpublished())}}

    async def decide(self, request: Request) -> Response:
        try:
            decision = Decision.model_validate_json(await request.body())
        except ValidationError as error:
            return JSONResponse({"error": explain(error)}, 400)
        run = self.client.ledger.runs.find(request.path_params["run"])
        if decision.verdict == "edited":
            await load_team(run.kind)
        await self.client.decide(run.id, decision.verdict, decision.text, id=decision.id, digest=decision.digest)
        self.background.drive(run.id)
        return JSONResponse({"run": run.id})

    async def resume(self, request: Request) -> Response:
        run = self.client.retry(request.path_params["run"])
        self.background.drive(run)
        return JSONResponse({"run": run})

    async def cancel(self, request: Request) -> Response:
        return JSONResponse({"run": await self.client.cancel(request.path_params["run"])})


def _page(draw: Callable[..., str]) -> Callable[[Request], Response]:
    """An open page asks for itself again and again, and is sent only when it has changed."""

    def endpoint(request: Request) -> Response:
        body = draw(**request.path_params).encode()
        headers = {"ETag": f'"{digest(body)[:32]}"'}
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        return HTMLResponse(body, headers=headers)

    return endpoint


def _refuse(request: Request, error: Exception) -> Response:
    is_refusal = isinstance(error, BadInput)
    if request.method == "POST":
        return JSONResponse({"error": str(error)}, 409 if is_refusal else 500)
    return HTMLResponse(pages.problem(str(error)), 404 if is_refusal else 500)
