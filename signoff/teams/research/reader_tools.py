"""The tools of one reader: its own sources, and with `--web` the pages that it fetches."""

from collections.abc import Sequence

from pydantic import TypeAdapter

from signoff.agents.job import Job
from signoff.agents.toolbox import ToolLike, tool
from signoff.state.documents import Document, Evidence, Source
from signoff.state.errors import BadInput, nearest
from signoff.teams.research.formats.layout import line
from signoff.teams.research.formulas import calculate
from signoff.teams.research.matcher import passages
from signoff.teams.research.sources import library
from signoff.teams.research.state import CellTask
from signoff.tools import websearch
from signoff.tools.concurrency import in_thread
from signoff.tools.files import write_whole
from signoff.tools.urls import is_url

HITS = 6
READ_SIZE = 6000
_LISTED = 60
_SOURCES = TypeAdapter(list[Source])


class ReaderTools:
    def __init__(self, job: Job, task: CellTask) -> None:
        self.job, self.task, self.library = job, task, library(job)
        # A conversation that is resumed does not call its tools again, so what they fetched is kept on disk.
        self.record = job.folder / f"fetched-{job.record.epoch}.json"
        self.fetched = _SOURCES.validate_json(self.record.read_bytes()) if self.record.exists() else []

    @property
    def sources(self) -> dict[str, Source]:
        usable = [*self.task.sources, *(source for source in self.fetched if not source.problem)]
        return {f"S{number}": source for number, source in enumerate(usable, 1)}

    def tools(self) -> list[ToolLike]:
        web = [tool(self.web_search, limit=2), tool(self.fetch, limit=4)] if self.task.web else []
        return [self.search, self.read, calculate, *web]

    async def search(self, query: str, source: str | None = None) -> str:
        """Find the passages of your sources that best match a few words, best first. Some always come back, so judge
        them yourself. Use the words that the document would use, in its language, and ask for one fact at a time.
        `source`, an id such as S1, searches only that one."""
        return self.show(await self.passages(query, [self.source(source)] if source else None)) or "No passage matches."

    def read(self, source: str, page: int | None = None, offset: int = 0) -> str:
        """Read a stretch of a source, given by its id. To read around a passage, give the `page` of a PDF, or for any
        other source an `offset` a little before the passage's. An offset counts characters."""
        document = self.document(self.source(source))
        if document.format != "pdf":
            where, text = source, document.text
        elif 1 <= (page := page or 1) <= len(document.pages):
            where, text = f"{source}, page {page} of {len(document.pages)}", document.pages[page - 1].text
        else:
            raise BadInput(f"{source} has pages 1 to {len(document.pages)}.")
        if not text.strip():
            return f"[{where}]\nThis page is blank, or an image whose text cannot be read."
        if not 0 <= offset < len(text):
            raise BadInput(f"{where} has offsets 0 to {len(text) - 1}.")
        end = offset + READ_SIZE
        more = f"\n[{len(text) - end} more characters: read on with offset={end}]" if len(text) > end else ""
        return f"[{where}]\n{text[offset:end]}{more}"

    async def web_search(self, query: str) -> str:
        """Search the web. A result is only a lead: fetch the page before you quote it."""
        try:
            hits = await websearch.search_web(query)
        except BadInput as error:
            self._keep(Source(location="web search", problem=str(error)))
            raise
        results = [f"{hit.url}\n{line(hit.title, 120)}: {line(hit.content, 300)}" for hit in hits]
        return "\n\n".join(results) or "No results."

    async def fetch(self, url: str) -> str:
        """Download a public web page or document. It becomes one of your sources, and you get its best passages."""
        if not is_url(url):
            raise BadInput("Only http and https URLs can be fetched.")
        source = next((known for known in self.sources.values() if known.location == url), None)
        if source is None:
            (source,) = await self.library.add([url], trusted=False)
            source = source.within(self.task.since, self.task.until)
            self._keep(source)
        if source.problem:
            raise BadInput(source.problem)
        return f"{self._describe(source)}\n\n{self.show(await self.passages(self.task.question, [source]))}"

    async def passages(self, query: str, sources: Sequence[Source] | None = None) -> list[Evidence]:
        sources = [*self.sources.values()] if sources is None else sources
        return await in_thread(passages, self.job, sources, query, self.task.subject, HITS)

    def document(self, source: Source) -> Document:
        return self.library.get(source.document or "")

    def source(self, id: str) -> Source:
        known = {source.location: source for source in self.sources.values()} | self.sources
        if not (source := known.get(id.strip()) or known.get(id.strip().upper())):
            raise BadInput(f"There is no source '{id}'. {nearest(id, self.sources)}")
        return source

    def catalogue(self) -> str:
        sources = [*self.sources.values()]
        more = [f"and {len(sources) - _LISTED} more, which search covers too"] if len(sources) > _LISTED else []
        return "\n".join([*map(self._describe, sources[:_LISTED]), *more]) or "None yet."

    def show(self, evidence: Sequence[Evidence]) -> str:
        return "\n\n".join(f"[{self._place(item)}]\n{item.quote}" for item in evidence)

    def _place(self, item: Evidence) -> str:
        """Where `read` finds the passage, and what it stands under."""
        document = self.library.get(item.document)
        where = f"page {item.page}" if document.format == "pdf" else f"offset {document.text.find(item.quote)}"
        parts = [self._id(item.source), where, line(item.heading, 80), item.columns and f"columns: {item.columns}"]
        return ", ".join(filter(None, [*parts, "read by OCR" if item.ocr else None]))

    def _id(self, location: str) -> str:
        return next((id for id, source in self.sources.items() if source.location == location), location)

    def _describe(self, source: Source) -> str:
        facts = [
            line(source.title, 100),
            source.pages > 1 and f"{source.pages} pages",
            source.date and f"dated {source.date}",
            source.version and f"version {source.version}",
            source.location in self.task.shared and "may cover other subjects too",
        ]
        return "; ".join([f"{self._id(source.location)}: {source.location}", *(str(fact) for fact in facts if fact)])

    def _keep(self, source: Source) -> None:
        self.fetched.append(source)
        write_whole(self.record, _SOURCES.dump_json(self.fetched))
