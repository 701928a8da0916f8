"""HTML for the inbox and for notebooks, in which users' and models' text stays text."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from signoff.state.contract import pretty
from signoff.state.display import plain, plan_rows

RICH_LIMIT = 500_000
"""Characters. Longer content is shown whole, as plain text."""

# No tags, images or links: nothing is fetched, and nothing that is approved hides behind other words.
_MARKDOWN = MarkdownIt("js-default").disable(["image", "link", "autolink", "reference", "entity"])
_DOUBT = re.compile(r"<td>(?=<strong>(Unsure|Conflict|Missing)</strong>)")
"""A research grid's cell that must not look like an answer."""
_WORD = re.compile(r"[^\W_]+")
_LIST_NUMBER = re.compile(r"^[ >]*\d+[.)] ", re.MULTILINE)


@cache
def templates(package: str) -> Environment:
    """The package's templates, and those here.

    Every value is escaped and has its control characters shown, unless it is `Markup`.
    """
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("signoff.api.display")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else plain(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        content=_content, age=_age, amount=_amount, duration=_duration, pretty=pretty, words=_words
    )
    return environment


def _content(text: str, format: str) -> Markup:
    text = plain(text)
    if format == "markdown" and len(text) <= RICH_LIMIT and _shows_all(text, html := _MARKDOWN.render(text)):
        html = _DOUBT.sub(lambda cell: f'<td class="{cell[1].lower()}">', html)
        return Markup('<div class="prose">{}</div>').format(Markup(html))
    if format == "diff" and len(text) <= RICH_LIMIT:
        lines = (Markup('<span class="{}">{}\n</span>').format(*line) for line in _diff_lines(text))
        return Markup('<pre class="diff">{}</pre>').format(Markup().join(lines))
    if format == "json" and (rows := plan_rows(text)):
        head = Markup().join(Markup("<th>{}</th>").format(cell) for cell in rows[0])
        cells = ([Markup("<td>{}</td>").format(Markup("<br>").join(c.split("\n"))) for c in row] for row in rows[1:])
        body = Markup().join(Markup("<tr>{}</tr>").format(Markup().join(row)) for row in cells)
        return Markup('<div class="prose"><table><tr>{}</tr>{}</table></div>').format(head, body)
    return Markup("<pre>\n{}</pre>").format(text)


def _shows_all(text: str, html: str) -> bool:
    """Markdown drops some text in silence, such as a table row's extra cells. Nobody should approve it unseen."""
    written = _WORD.findall(_LIST_NUMBER.sub("", text))
    return not Counter(written) - Counter(_WORD.findall(html))


def _diff_lines(text: str) -> Iterator[tuple[str, str]]:
    in_hunk = False
    for line in text.removesuffix("\n").split("\n"):
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff "))
        if in_hunk:
            yield {"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], "same"), line
        else:
            yield "file" if line.startswith("diff ") else "header", line


def _words(status: str) -> str:
    return status.replace("_", " ")


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def _age(moment: float) -> str:
    seconds = time.time() - moment
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


def _amount(value: float, resource: str) -> str:
    if resource == "cost":
        return f"${value:,.4f}" if 0 < value < 1 else f"${value:,.2f}"
    return _duration(value) if resource == "seconds" else f"{value:,.0f}"
