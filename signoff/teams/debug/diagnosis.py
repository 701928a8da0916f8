"""The diagnosis in words: for the model or tool that works on it, and for the person who decides."""

import re
from collections.abc import Iterator

from signoff.state.display import listed
from signoff.state.testing import Failure, Triage
from signoff.teams.debug.investigation import Investigation
from signoff.tools.secrets import redact

VERDICTS = {
    "program": "The failure is steady",
    "environment": "The environment is broken, not the program",
    "flaky": "The failure is flaky: the same code also passes",
    "hangs": "The test command did not end in time",
    "unreproduced": "The failure was not reproduced",
}

ALIKE = 0.4
"""The score below which a past case is too loose a match to spend a person's attention on."""

_MARKUP = re.compile(
    r"(?P<span>(?<!`)`[^`]+`(?!`))"
    r"|[\\`*<\[&]|^#"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is plain text
)


def in_words(triage: Triage) -> str:
    return f"{VERDICTS[triage.verdict]}. {triage.summary[:1].upper()}{triage.summary[1:]}."


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    ended = text if text.endswith("\n") else f"{text}\n"
    return f"{fence}{language}\n{ended}{fence}"


def literal(text: str, most: int = 400) -> str:
    """One line of Markdown that shows the text as it is. Code spans stay."""
    line = " ".join(text.split())[:most]
    return _MARKUP.sub(lambda match: match["span"] or f"\\{match[0]}", line)


def code(name: str) -> str:
    """A name or a path, which is easier to read in a code span than with its underscores escaped."""
    return literal(name if "`" in name else f"`{name[:300]}`")


def briefing(investigation: Investigation) -> str:
    """All that is known, with the failures in full."""
    details = [fenced(each.detail[-3000:]) for each in investigation.triage.program_failures[:3] if each.detail]
    tried = [
        f"- {each.verdict}: {each}"
        + (f"\n{fenced(each.hypothesis.diff[:3000], 'diff')}" if each.hypothesis.diff else "")
        for each in investigation.findings.tried
    ]
    sections = {"Output": "\n".join(details), "Hypotheses tried, with their edits": "\n".join(tried)}
    sections["From earlier stages"] = investigation.access.handed_over()
    return redact(markdown(diagnosis(investigation, in_full=True) | sections))


def markdown(sections: dict[str, str]) -> str:
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items() if text)


def diagnosis(investigation: Investigation, *, in_full: bool = False) -> dict[str, str]:
    return {
        "Symptom": literal(investigation.request.symptom, 4000),
        "Triage": "\n".join(_triage(investigation)),
        "Suspects": "\n".join(_suspects(investigation)),
        "Ruled out": "\n".join(f"- {literal(each)}" for each in investigation.ruled_out),
        "Past cases, as hypotheses": "\n".join(_cases(investigation, in_full)),
    }


def _triage(investigation: Investigation) -> Iterator[str]:
    triage = investigation.triage
    yield f"{in_words(triage)}\n"
    yield from map(_failure, triage.failures[:8])
    if len(triage.failures) > 8:
        yield f"- And {len(triage.failures) - 8} more groups."
    for label, tests in (("Flaky", triage.flaky), ("Failing only after other tests", triage.order_dependent)):
        if tests:
            yield f"- {label}: {listed([code(test) for test in tests], 5)}"


def _failure(failure: Failure) -> str:
    error = literal(failure.error.partition("\n")[0], 200)
    if failure.environment:
        error += f" (**environment**: {literal(failure.environment)})"
    if failure.tests:
        return f"- {listed([code(test) for test in failure.tests], 1)}: {error}"
    return f"- {failure.count} × {error}" if failure.count > 1 else f"- {error}"


def _suspects(investigation: Investigation) -> Iterator[str]:
    for number, suspect in enumerate(investigation.suspects[:5], 1):
        place = code(f"{suspect.file}:{suspect.line}")
        yield f"{number}. **{code(suspect.function)}** at {place}"
        yield from (f"   - {literal(line)}" for line in suspect.evidence[: 6 if number <= 3 else 1])


def _cases(investigation: Investigation, in_full: bool) -> Iterator[str]:
    for case in (case for case in investigation.findings.similar_cases if in_full or case["score"] >= ALIKE):
        marks = ["verified" if case["verified"] else "not verified", *(f"stale: {each}" for each in case["changes"])]
        yield f"- {literal(case['title'])} ({literal(', '.join([case['id'], *marks]))})"
        words = re.sub(r"(?ms)^(`{3,}).*?^\1", "", case["fix"]).strip()
        parts = {"Cause": case["root_cause"], "Fix": words, "Ruled out": " ".join(case["ruled_out"])}
        yield from (f"  - {label}: {literal(text)}" for label, text in parts.items() if text)
        if in_full and words != case["fix"].strip():
            yield fenced(case["fix"][:3000])
