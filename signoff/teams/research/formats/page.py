"""One HTML page, with no scripts and nothing to fetch."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from signoff.state.documents import Evidence
from signoff.teams.research.formats.edits import take_apart
from signoff.teams.research.formats.layout import STATUS, Layout, excerpt, line, mark, unwrap
from signoff.teams.research.formats.markdown import quotation
from signoff.teams.research.state import Cell, Findings
from signoff.tools.urls import is_url


def to_html(findings: Findings) -> bytes:
    """An edited report is shown as it was left, around a grid that still opens its quotes."""
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"line": line, "markdown": _markdown, "in_context": _in_context}
    environment.filters |= {"excerpt": excerpt, "mark": mark}
    environment.tests["url"] = is_url
    parts = take_apart(findings, findings.report) if findings.edited else None
    if parts:
        findings = findings.model_copy(update={"cells": _as_left(findings)})
    anchors = {(cell.subject, cell.question): f"cell-{number}" for number, cell in enumerate(findings.cells, 1)}
    page = environment.get_template("page.html")
    return page.render(findings=findings, parts=parts, layout=Layout(findings), labels=STATUS, anchors=anchors).encode()


def _as_left(findings: Findings) -> list[Cell]:
    """What the person changed or took out of the report must not come back in a cell, nor around another quote."""
    gone = [item for cell in findings.cells for item in cell.evidence if quotation(item) not in findings.report]
    touched = {item.document for item in gone}

    def shown(item: Evidence) -> Evidence:
        context = {"before": "", "after": ""} if item.document in touched else {}
        return item.model_copy(update={"claim": None, **context})

    def as_left(cell: Cell) -> Cell:
        evidence = [shown(item) for item in cell.evidence if item not in gone]
        return cell.model_copy(update={"evidence": evidence, "notes": [], "calculations": []})

    return list(map(as_left, findings.cells))


def _markdown(text: str) -> Markup:
    return Markup(MarkdownIt("js-default").disable("image").render(text))


def _in_context(evidence: Evidence) -> Markup:
    text = unwrap(evidence.before + evidence.quote + evidence.after)
    start, end = len(evidence.before), len(text) - len(evidence.after)
    return Markup("{}<mark>{}</mark>{}").format(text[:start], text[start:end], text[end:])
