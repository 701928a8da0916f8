"""A folder of cases. The Markdown files are the truth: edit them, review them in git, or change them from here."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from signoff.state.errors import BadInput, nearest
from signoff.tools.cases import citations, files, markdown
from signoff.tools.cases.case import RELATIONS, Case, Link
from signoff.tools.cases.files import CaseFile
from signoff.tools.secrets import redact

_DOUBT = 0.9
"""Scales the score of a case that is unverified or stale: enough to order near ties, not to bury a better match."""
_LOCK_SECONDS = 60


@dataclass(frozen=True)
class Hit:
    """A recalled case. It is a hypothesis about the present bug, however well it was verified for its own."""

    case: Case
    score: float
    stale: list[str]  # how the code that it cites has changed

    def summary(self) -> dict[str, Any]:
        shown = {"id", "title", "verified", "severity", "status", "symptoms", "root_cause", "fix", "tags"}
        document = self.case.model_dump(include=shown | {"ruled_out", "patch_attempts"})
        return document | {"score": round(self.score, 3), "stale": bool(self.stale), "changes": self.stale}


@dataclass
class Transfer:
    """The ids that an import or export wrote or found in place, and a sentence for each case that it could not take."""

    written: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class CaseStore:
    """Reading never writes to the folder. `cache` is another folder, where search keeps its vectors."""

    def __init__(self, folder: Path, cache: Path | None = None) -> None:
        if folder.exists() and not folder.is_dir():
            raise BadInput(f"{folder} is not a folder. Name the folder that holds the case files.")
        self.folder = folder
        self.problems: list[str] = []  # a sentence for each file that the last reading had to leave out
        name = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
        self._vectors = cache / f"cases-{name}.sqlite" if cache else None

    def cases(self, everything: bool = False) -> list[Case]:
        """Newest first. `everything` includes the cases that were marked wrong or merged into others."""
        found = self._scan() if everything else self._current()
        return sorted((file.redacted().case for file in found), key=lambda case: case.created, reverse=True)

    def get(self, case_id: str) -> Case:
        return self._find(case_id).redacted().case

    def text(self, case_id: str) -> str:
        return self._find(case_id).redacted().text

    def search(self, text: str, limit: int = 5, repo: Path | None = None) -> list[Hit]:
        """The related cases, best first. With `repo`, each says whether the code that it cites has changed there."""
        from signoff.tools.cases import index

        if not text.strip() or limit < 1:
            raise BadInput("A search needs some text, such as the symptom or the error, and a limit of 1 or more.")
        current = {file.case.id: file for file in self._current()}
        ranked = index.rank(text, [file.case for file in current.values()], self._vectors)
        hits = []
        for case, score in ranked[: limit + 20]:  # some more than are wanted, since doubts can reorder them
            stale = citations.changes(repo, case.cites) if repo else []
            score *= (1 if case.verified else _DOUBT) * (_DOUBT if stale else 1)
            hits.append(Hit(current[case.id].redacted().case, score, stale))
        return sorted(hits, key=lambda hit: -hit.score)[:limit]

    def duplicates(self) -> list[tuple[Case, Case, float]]:
        from signoff.tools.cases import index

        return sorted(index.duplicates(self.cases()[::-1]), key=lambda pair: -pair[2])

    def reindex(self) -> int:
        """Rebuild the cached vectors from the files. Returns the number of cases."""
        from signoff.tools.cases import index

        cases = [file.case for file in self._current()]
        if self._vectors:
            self._vectors.unlink(missing_ok=True)
            index.build(cases, self._vectors)
        return len(cases)

    def save(self, case: Case, passed_test: str | None = None) -> Case:
        """Remember a case under an id made from its content, so that saving it twice gives one case.

        What the case says of its own verdict is ignored: `passed_test`, the command that passed with the fix, verifies
        it. A case that a person marked wrong stays wrong.
        """
        if not case.title.strip():
            raise BadInput("A case needs a title. Give it one line that names the bug.")
        verdict = {"verified", "verified_by", "verification_notes", "wrong", "superseded_by", "id"}
        new = files.as_stored(Case(**case.model_dump(exclude=verdict)))
        if new.status == "reported" and new.root_cause:
            new.status = "root_cause_found"
        with self._writing():
            old = self._at(new.id)
            saved = old.case.with_findings_of(new) if old else new.model_copy(update={"created": _now()})
            if passed_test and not saved.wrong:
                saved.verified_by = saved.verified_by or f"test: {' '.join(redact(passed_test).split())}"
                saved.verified, saved.status, saved.cites = True, "fixed", saved.cites | new.cites
            return self._put(saved, old)

    def verify(self, case_id: str, correct: bool = True, notes: str = "", repo: Path | None = None) -> Case:
        """Record a person's verdict. A wrong case is kept but never recalled. With `repo`, cite its code afresh."""
        with self._changing(case_id) as case:
            case.verified, case.wrong, case.verified_by = correct, not correct, "a person" if correct else ""
            case.verification_notes = notes or case.verification_notes
            if repo and correct:
                case.cites |= citations.cite(repo, case.cites)
        return self.get(case_id)

    def link(self, case_id: str, other_id: str, relation: str = "related") -> Case:
        if relation not in RELATIONS:
            raise BadInput(f"There is no relation '{relation}'. {nearest(relation, RELATIONS)}")
        with self._changing(case_id) as case:
            link = Link(case_id=self._other(case, other_id).case.id, relation=relation)
            if link not in case.links:
                case.links.append(link)
        return self.get(case_id)

    def merge(self, case_id: str, duplicate_id: str) -> Case:
        """Add a duplicate's findings to a case. The duplicate's file stays, but is no longer listed or recalled."""
        self._find(case_id)
        with self._writing():
            kept = self._find(case_id)
            duplicate = self._other(kept.case, duplicate_id)
            if kept.case.wrong or (kept.case.superseded_by and self._at(kept.case.superseded_by)):
                raise BadInput(f"'{case_id}' was marked wrong or merged away. Merge into a case that is listed.")
            variant = Case(title="", links=[Link(case_id=duplicate.case.id, relation="variant")])
            merged = self._put(kept.case.with_findings_of(duplicate.case).with_findings_of(variant), kept)
            self._put(duplicate.case.model_copy(update={"superseded_by": merged.id}), duplicate)
        return merged

    def delete(self, case_id: str) -> None:
        """Remove a case and the links to it. Cases that were merged into it come back."""
        self._find(case_id)
        with self._writing():
            self._find(case_id).path.unlink()
            for file in self._scan():
                case = file.case.model_copy()
                case.links = [link for link in case.links if link.case_id != case_id]
                case.similar_cases = [other for other in case.similar_cases if other != case_id]
                case.superseded_by = "" if case.superseded_by == case_id else case.superseded_by
                self._put(case, file)

    def import_from(self, source: Path, replace: bool = False) -> Transfer:
        """Copy in a case file, a folder of them at any depth, or a JSON export. Only secrets are changed."""
        paths = files.listing(source, "**/*") if source.is_dir() else [source]
        if not source.exists() or not paths:
            raise BadInput(f"There are no cases at {source}. Name a .md case, a folder of them, or a JSON export.")
        transfer = Transfer()
        incoming = list(files.read_all(paths, transfer.problems))
        return self._take(incoming, replace, transfer)

    def export_to(self, folder: Path, replace: bool = False) -> Transfer:
        """Copy every case, wrong and merged ones too, to another folder."""
        found = self._scan()
        return CaseStore(folder)._take(found, replace, Transfer(problems=list(self.problems)))

    def _take(self, incoming: list[CaseFile], replace: bool, transfer: Transfer) -> Transfer:
        if not incoming:
            return transfer
        with self._writing():
            present = {file.case.id: file for file in self._scan()}
            for file in incoming:
                with files.noting(transfer.problems):
                    new, old = file.redacted(), present.get(file.case.id)
                    path = files.path_for(self.folder, new.case.id, new.case.wrong)
                    if old and (old.redacted().text, old.case.wrong) == (new.text, new.case.wrong):
                        transfer.unchanged.append(new.case.id)
                        continue
                    if (old or path.exists()) and not replace:
                        raise BadInput(f"{new.path} differs from '{new.case.id}' in {self.folder}. Use --replace.")
                    files.replace(old, path, new.text)
                    present[new.case.id] = new._replace(path=path)
                    transfer.written.append(new.case.id)
        return transfer

    def _scan(self) -> list[CaseFile]:
        found: dict[str, CaseFile] = {}
        problems: list[str] = []
        for file in files.read_all(files.listing(self.folder), problems):
            first = found.setdefault(file.case.id, file)
            if first is not file:
                # The file that bears the id as its name is the one that `_find` takes.
                found[file.case.id] = self._at(file.case.id) or first
                problems.append(f"{first.path} and {file.path} have the same id. Change one, or delete it.")
        self.problems = problems
        return list(found.values())

    def _current(self) -> list[CaseFile]:
        right = {file.case.id: file for file in self._scan() if not file.case.wrong}
        return [file for file in right.values() if file.case.superseded_by not in right]

    def _at(self, case_id: str) -> CaseFile | None:
        paths = (files.path_for(self.folder, case_id, wrong) for wrong in (False, True))
        return next((files.read(path) for path in paths if path.exists()), None)

    def _find(self, case_id: str) -> CaseFile:
        if (file := self._at(case_id)) and file.case.id == case_id:
            return file
        found = {file.case.id: file for file in self._scan()}
        if case_id not in found:
            raise BadInput(f"There is no case '{case_id}' in {self.folder}. {nearest(case_id, found)}")
        return found[case_id]

    def _other(self, case: Case, other_id: str) -> CaseFile:
        if other_id == case.id:
            raise BadInput(f"'{other_id}' was named twice. Name two different cases.")
        return self._find(other_id)

    def _put(self, case: Case, old: CaseFile | None) -> Case:
        """Write the case, unless it is as it was."""
        if old and case == old.case:
            return old.redacted().case
        text = redact(markdown.render(case.model_copy(update={"updated": _now()}), old.text if old else ""))
        path = old.path if old and old.case.wrong == case.wrong else files.path_for(self.folder, case.id, case.wrong)
        if path.exists() and not (old and old.path == path):
            raise BadInput(f"{path} is in the way. Rename it, or delete it.")
        files.replace(old, path, text)
        return files.read(path).case

    @contextmanager
    def _changing(self, case_id: str) -> Iterator[Case]:
        self._find(case_id)  # before the lock, so that a refusal leaves nothing behind
        with self._writing():
            old = self._find(case_id)
            case = old.case.model_copy(deep=True)
            yield case
            self._put(case, old)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock", timeout=_LOCK_SECONDS):
                yield
        except Timeout:
            raise BadInput(f"Another process is still writing to {self.folder}. Try again.") from None
        except OSError as error:
            raise BadInput(f"Cannot write to {self.folder}: {error.strerror}. Name another folder.") from None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
