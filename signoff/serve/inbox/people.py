"""The page on which the server's owner gives out links and revokes them."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from signoff.api.people import People
from signoff.serve.inbox.web import Forbidden, Site, body, page, visitor
from signoff.state.contract import Contract


class Named(Contract):
    name: str


def listing(site: Site, request: Request) -> Response:
    return page(request, "people.html", people=_people(site, request).all())


async def add(site: Site, request: Request) -> Response:
    name = (await body(request, Named)).name
    link = f"{site.url}/?token={_people(site, request).add(name)}"
    return JSONResponse({"notice": f"Copy the link and send it to {name}. It is shown only once.", "show": link})


async def revoke(site: Site, request: Request) -> Response:
    _people(site, request).revoke(name := (await body(request, Named)).name)
    return JSONResponse({"notice": f"The link of {name} no longer works."})


def _people(site: Site, request: Request) -> People:
    if not visitor(request).is_owner:
        raise Forbidden("Only the person who started the server can give out links or revoke them.")
    return site.access.people
