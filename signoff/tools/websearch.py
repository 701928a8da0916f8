"""Web search, through your own SearXNG or through Tavily. Results are leads: only a fetched page can be quoted."""

import os

import httpx
from pydantic import BaseModel, ValidationError

from signoff.state.errors import BadInput, needs_extra
from signoff.tools.http import fetch
from signoff.tools.plain_http import require_private
from signoff.tools.urls import is_url

RESULTS = 8


class Hit(BaseModel):
    url: str = ""
    title: str | None = None
    content: str | None = None


class _Results(BaseModel):
    results: list[Hit]
    unresponsive_engines: list[list[str]] = []


def check_provider() -> None:
    """Refuse `--web` before a run starts if no search could be made."""
    if os.environ.get("SIGNOFF_SEARXNG_URL"):
        return
    if not os.environ.get("TAVILY_API_KEY"):
        raise BadInput("--web needs a search service. Set SIGNOFF_SEARXNG_URL to your SearXNG, or set TAVILY_API_KEY.")
    with needs_extra("tavily"):
        import tavily  # noqa: F401


async def search_web(query: str) -> list[Hit]:
    check_provider()
    searxng = os.environ.get("SIGNOFF_SEARXNG_URL")
    found = await (_searxng(searxng, query) if searxng else _tavily(query))
    if not found.results and found.unresponsive_engines:
        failures = "; ".join(": ".join(engine) for engine in found.unresponsive_engines)
        raise BadInput(f"The search engines did not answer ({failures}). Try again later.")
    return [hit for hit in found.results if is_url(hit.url)][:RESULTS]


async def _searxng(base: str, query: str) -> _Results:
    url = f"{base.rstrip('/').removesuffix('/search')}/search?{httpx.QueryParams(q=query, format='json')}"
    try:
        return _Results.model_validate_json((await fetch(url, trusted=True, limit=5_000_000, timeout=30)).data)
    except (BadInput, ValidationError) as error:
        # The address may hold a password, and this message is recorded.
        cause = str(error).replace(url, "results") if isinstance(error, BadInput) else "The reply is not its JSON."
        raise BadInput(f"SearXNG failed. {cause} Its settings.yml must list json under search.formats.") from None


async def _tavily(query: str) -> _Results:
    from tavily import AsyncTavilyClient

    url = os.environ.get("SIGNOFF_TAVILY_URL")
    require_private(url or "", "TAVILY_API_KEY")
    try:
        async with AsyncTavilyClient(api_base_url=url) as client:
            return _Results.model_validate(await client.search(query[:400], max_results=RESULTS, timeout=30))
    except Exception as error:  # its errors share no base class
        raise BadInput(f"Tavily failed ({type(error).__name__}: {error}). Check your key and quota.") from None
