"""Files that people send to the inbox. They are kept in the data folder, in batches, while any run may read them."""

import os
import re
import secrets
import shutil
import time
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path

from signoff.ledger.store import Ledger
from signoff.state.errors import BadInput

FILE_BYTES = 100_000_000
BATCH_BYTES = 2_000_000_000
BATCH_FILES = 5000
LIMITS = f"Up to {FILE_BYTES // 10**6} MB a file, and {BATCH_FILES:,} files or {BATCH_BYTES // 10**9} GB in all."
UNUSED_SECONDS = 86400
PREFIX = "upload:"
"""With `BATCH/NAME` after it, how a form names what was sent."""

_BATCH = re.compile("[0-9a-f]{16}")
_UNSAFE = re.compile(r"^\.|[\\\x00-\x1f]" + ("|:" if os.name == "nt" else ""))


class TooLarge(BadInput):
    """An upload is past one of the limits."""


class Uploads:
    def __init__(self, home: Path) -> None:
        self.folder = home / "uploads"
        self._bytes: Counter[Path] = Counter()
        self._files: Counter[Path] = Counter()

    def locate(self, name: str) -> tuple[Path, Path]:
        """The batch's folder, and the path of `BATCH/NAME` in it."""
        batch, *parts = name.split("/")
        if not _BATCH.fullmatch(batch) or any(not part or _UNSAFE.search(part) for part in parts):
            raise BadInput(f"'{name.partition('/')[2][:200]}' cannot be the name of an upload. Rename the file.")
        return self.folder / batch, self.folder.joinpath(batch, *parts)

    async def store(self, name: str, chunks: AsyncIterator[bytes], announced: int = 0) -> None:
        """A file appears only when it is whole, and is never replaced: a run may have quoted it."""
        batch, path = self.locate(name)
        self._check(batch, path, announced)
        draft, size = batch / f".{secrets.token_hex(8)}", 0
        try:
            batch.mkdir(mode=0o700, parents=True, exist_ok=True)
            with draft.open("wb") as file:
                async for chunk in chunks:
                    self._check(batch, path, size := size + len(chunk))
                    file.write(chunk)
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():
                raise BadInput(f"{path.name} was sent already. To send another version, add it to the form again.")
            draft.replace(path)
        except OSError as error:
            raise BadInput(f"{path.name[:200]} could not be kept: {error.strerror}.") from None
        finally:
            draft.unlink(missing_ok=True)
        self._bytes[batch] += size
        self._files[batch] += 1

    def _check(self, batch: Path, path: Path, size: int) -> None:
        if size > FILE_BYTES or self._bytes[batch] + size > BATCH_BYTES or self._files[batch] >= BATCH_FILES:
            raise TooLarge(f"{path.name} is past the limit. {LIMITS}")

    def sweep(self, ledger: Ledger) -> None:
        """Delete the batches that no run or chat was given. A recent one may belong to a form that is still open."""
        old = {batch.name for batch in self.folder.glob("*") if batch.stat().st_mtime < time.time() - UNUSED_SECONDS}
        for run in (*ledger.runs.all(), *ledger.runs.chats()) if old else ():
            texts = [ledger.artifacts.json(run.request), run.options.granted, ledger.stages.current(run)]
            old -= set(re.findall(rf"(?<=[/\\]){_BATCH.pattern}", str(texts)))
        for name in old:
            shutil.rmtree(self.folder / name, ignore_errors=True)
