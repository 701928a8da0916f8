"""Content, stored once by hash and kept while any run holds it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from signoff.ledger.database import EVERYTHING, Database, StorageError
from signoff.state.contract import digest

M = TypeVar("M", bound=BaseModel)


@dataclass
class Artifacts:
    db: Database

    def put(self, run: str, value: object) -> str:
        """Store bytes as they are, and a contract or any other value as JSON."""
        if isinstance(value, BaseModel):
            value = value.model_dump(mode="json")
        data = value if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False).encode(errors="replace")
        hash = digest(data)
        with self.db.transaction(run):
            self.db.insert("holdings", run=run, hash=hash)
            self.db.insert("artifacts", hash=hash, data=data)
        return hash

    def get(self, hash: str) -> bytes:
        row = self.db.one("SELECT data FROM artifacts WHERE hash = ?", hash)
        if row is None:
            raise StorageError(f"Artifact {hash[:12]} is not in the ledger. Its run may have been pruned.")
        return bytes(row["data"])

    def json(self, hash: str) -> Any:
        return json.loads(self.get(hash))

    def load(self, hash: str, model: type[M]) -> M:
        return model.model_validate(self.json(hash))

    def held(self, run: str) -> Iterator[bytes]:
        return (self.get(row["hash"]) for row in self.db.all("SELECT hash FROM holdings WHERE run = ?", run))

    def sweep(self) -> None:
        with self.db.transaction(EVERYTHING):  # or it could delete what another run is just now taking hold of
            self.db.all(
                "DELETE FROM artifacts WHERE hash IN (SELECT hash FROM artifacts EXCEPT SELECT hash FROM holdings)"
            )
