"""The case memory as MCP tools, under DebugMind's names and arguments. The docstrings are what a caller reads."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from signoff.serve.mcp.runs import Count
from signoff.tools.cases.case import Case
from signoff.tools.cases.store import CaseStore

Ignored = Annotated[str, Field(description="Not needed. The operator's grants decide what you may do.")]


@dataclass(frozen=True)
class CaseTools:
    store: CaseStore

    def search_similar_bugs(self, query: str, top_k: Count = 5) -> dict[str, Any]:
        """Find past bugs like a symptom or an error message, best first. Each is only a hypothesis about the present
        bug. `verified` means that a test or a person confirmed it for its own."""
        hits = [hit.summary() for hit in self.store.search(query, top_k)]
        return {"found": len(hits), "cases": [hit | {"similarity": hit["score"]} for hit in hits]} | self._unread()

    def list_recent_bugs(self, limit: Count = 10) -> dict[str, Any]:
        """List the newest cases."""
        shown = {"id", "title", "severity", "status", "verified", "tags"}
        cases = [case.model_dump(include=shown) | {"created_at": case.created} for case in self.store.cases()[:limit]]
        return {"count": len(cases), "cases": cases} | self._unread()

    def get_bug_case(self, case_id: str) -> dict[str, Any]:
        """Read one case in full."""
        return self.store.get(case_id).model_dump(mode="json")

    def get_bug_stats(self) -> dict[str, Any]:
        """Count the cases by severity, status and tag."""
        cases = self.store.cases()
        return {
            "total_cases": len(cases),
            "verified": sum(case.verified for case in cases),
            "by_severity": Counter(case.severity for case in cases),
            "by_status": Counter(case.status for case in cases),
            "top_tags": Counter(tag for case in cases for tag in case.tags).most_common(10),
        } | self._unread()

    def save_bug_case(
        self,
        title: str,
        symptoms: str,
        root_cause: str,
        fix_suggestion: str,
        error_log: str = "",
        severity: Literal["critical", "high", "medium", "low"] = "medium",
        tags: list[str] | None = None,
        environment: dict[str, str] | None = None,
        diagnosis_steps: list[str] | None = None,
        similar_case_ids: list[str] | None = None,
        auth_token: Ignored = "",
    ) -> dict[str, Any]:
        """Remember a diagnosed bug. It is unverified until a person confirms it. Secrets in it are removed, and saving
        the same case again adds no second one."""
        case = Case(
            title=title,
            symptoms=symptoms,
            root_cause=root_cause,
            fix=fix_suggestion,
            error_log=error_log,
            severity=severity,
            tags=tags or [],
            environment=environment or {},
            diagnosis_steps=diagnosis_steps or [],
            similar_cases=similar_case_ids or [],
        )
        saved = self.store.save(case)
        return {"saved": True, "case_id": saved.id, "verified": saved.verified}

    def verify_bug_case(self, case_id: str, correct: bool, notes: str = "", auth_token: Ignored = "") -> dict[str, Any]:
        """Record a person's verdict on a case. One that is not `correct` is kept, but no search finds it again."""
        case = self.store.verify(case_id, correct, notes)
        return {"case_id": case.id, "verified": case.verified, "wrong": case.wrong}

    def delete_bug_case(self, case_id: str, auth_token: Ignored = "") -> dict[str, Any]:
        """Delete a case for good."""
        self.store.delete(case_id)
        return {"deleted": True, "case_id": case_id}

    def _unread(self) -> dict[str, Any]:
        return {"problems": self.store.problems[:10]} if self.store.problems else {}
