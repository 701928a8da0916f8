"""The store of parsed documents. It keeps their text, so a quote can be checked after its file is gone."""

import asyncio
import mimetypes
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import aclosing, suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from signoff.state.documents import Document, Format, Source
from signoff.state.errors import BadInput
from signoff.tools.documents.parse import SUFFIXES, format_of, identify, is_document, is_logo
from signoff.tools.documents.worker import Parser
from signoff.tools.files import write_whole
from signoff.tools.http import SIZE_LIMIT, fetch
from signoff.tools.text import decode, read_bytes
from signoff.tools.urls import is_url

FILE_LIMIT = 5000
_TEXTUAL = ("html", "markdown", "text", "table")
PROCESSES = min(os.cpu_count() or 1, 6)

Progress = Callable[[str, int, int], None]
"""Is told a source that is being read by OCR, how many of its scanned pages are done, and how many there are."""


def expand(location: str) -> list[str]:
    """A folder's documents, at any depth and in order. Anything else stands for itself."""
    if is_url(location) or not Path(location).is_dir():
        return [location]
    files = sorted(islice(_walk(location), FILE_LIMIT + 1))
    if len(files) > FILE_LIMIT:
        raise BadInput(f"{location} holds more than {FILE_LIMIT:,} documents. Name a smaller folder.")
    return files


def _walk(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        for path in (Path(parent, name) for name in names if is_document(name) and not name.startswith((".", "~$"))):
            if not (SUFFIXES.get(path.suffix.lower()) == "image" and path.is_file() and is_logo(str(path))):
                yield str(path)


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._parsing: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # so that copies are parsed once

    def get(self, id: str) -> Document:
        return _stored(self.folder / f"{id}.json")

    def keep_only(self, ids: Collection[str]) -> bool:
        """Delete every other document, and say whether there was one."""
        others = [path for path in self.folder.glob("*") if path.stem not in ids]
        for path in others:
            path.unlink(missing_ok=True)
        return bool(others)

    async def add(
        self,
        locations: Sequence[str],
        *,
        trusted: bool,
        progress: Progress = lambda *_: None,
        on_read: Callable[[Source], None] = lambda _: None,
    ) -> list[Source]:
        """Read files and URLs, several at a time. One that fails comes back with its `problem`, which is not cached."""
        waiting, sources = iter(dict.fromkeys(locations)), {}

        async def work() -> None:
            async with aclosing(Parser()) as parser:
                for location in waiting:
                    sources[location] = await self._add(location, trusted, parser, partial(progress, location))
                    on_read(sources[location])

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(PROCESSES):
                    workers.create_task(work())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [sources[location] for location in locations]

    async def _add(self, location: str, trusted: bool, parser: Parser, progress: Callable[[int, int], None]) -> Source:
        try:
            data, format = await download(location, trusted) if is_url(location) else await _open(location)
            id = identify(data, format)
            async with self._parsing[id]:
                if not self._holds(id):
                    write_whole(self.folder / f"{id}.json", await parser.parse(data, location, format, progress))
                document = self.get(id)
        except BadInput as error:
            return Source(location=location, problem=str(error))
        return Source(
            location=location,
            document=id,
            pages=len(document.pages),
            **document.model_dump(include={"title", "date", "version", "scanned", "unread"}),
        )

    def _holds(self, id: str) -> bool:
        """Whether its text is sound, and still on disk: another process may have pruned what this one remembers."""
        with suppress(BadInput):
            self.get(id)
            return (self.folder / f"{id}.json").exists()
        return False


@lru_cache(maxsize=64)
def _stored(path: Path) -> Document:
    try:
        return Document.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        raise BadInput(f"The stored text {path} is gone or damaged. Read the source again with `revise`.") from None


async def _open(location: str) -> tuple[bytes, Format]:
    path = Path(location)
    if path.is_dir():
        raise BadInput(f"{location} holds no documents, or more than {FILE_LIMIT:,}. Check the folder.")
    if path.exists() and not path.is_file():
        raise BadInput(f"{location} is not a regular file. Save its content to a file.")
    data = await asyncio.to_thread(read_bytes, path, SIZE_LIMIT)
    return data, format_of(data, location)


async def download(url: str, trusted: bool) -> tuple[bytes, Format]:
    """The server's content type decides the format, unless it is one that servers give to anything."""
    fetched = await fetch(url, trusted=trusted)
    asked, reached = (PurePosixPath(urlsplit(each).path).suffix.lower() for each in (url, fetched.url))
    served = mimetypes.guess_extension(fetched.content_type)
    telling = served in SUFFIXES and fetched.content_type != "text/plain"
    format = format_of(fetched.data, url, served if telling else reached)
    if format == "html" and asked in (".pdf", ".docx", ".xlsx", ".pptx"):
        raise BadInput(
            f"{url} gave a web page, such as a sign-in, in place of the file. Download it and pass the file."
        )
    if fetched.charset and fetched.content_type.startswith(("text/", "application/xhtml")) and format in _TEXTUAL:
        with suppress(BadInput):  # a workbook that is served as text
            return decode(fetched.data, url, fetched.charset).encode("utf-8-sig"), format  # the mark outranks <meta>
    return fetched.data, format
