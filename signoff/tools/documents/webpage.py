"""All that a reader sees of a web page but its menus. Keeping only the "main text" loses prices and small print."""

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

import css_inline
from lxml import html

from signoff.state.errors import BadInput
from signoff.tools.documents.content import (
    Block,
    Content,
    Merge,
    Rows,
    check_cells,
    iso_date,
    line,
    numeral,
    page_of,
    raised,
    table_text,
)
from signoff.tools.text import decode

_UNSEEN = """
    //head | //script | //style | //template | //nav | //*[@role='navigation'] | //rt | //rp
    | //*[@hidden] | //dialog[not(@open)] | //del | //s | //strike
    | //noscript[contains(translate(., 'JS', 'js'), 'javascript')]
"""
_UNSEEN_STYLE = re.compile(
    r";(?:display:none|visibility:(?:hidden|collapse)|text-decoration(?:-line)?:[^;]*line-through[^;]*|mso-hide:all"
    r"|(?:left|top|text-indent):-\d{4,}\w*|clip:rect\((?:[01](?:px)?,?){4}\));"
    r"|^(?=.*;overflow:hidden;).*;(?:max-)?(?:height|width):0(?:px)?;(?!.*padding)"
    r"|^(?!.*(?:transition|animation|transform)).*;opacity:0;"
)
_RAISED_STYLE = re.compile(
    r";vertical-align:super;|^(?=.*;position:relative;)(?=.*;font-size:).*;(?:top:-|bottom:)[.\d]*[1-9]"
    r"|^(?=.*;font-size:(?:[1-8]\d%|0?\.\d+r?em|(?:x+-)?small)).*;vertical-align:(?:(?:text-)?top|[.\d]*[1-9])"
)
_APART_STYLE = re.compile(r";(?:display:(?:block|table-cell)|float:(?:left|right));")
_SPREADS_STYLE = re.compile(r";display:(?:inline-)?(?:flex|grid);")
_UNSEEN_CLASSES = re.compile(
    r"(?:^| )(?:text-decoration-)?line-through(?: |$)|^(?!.*(?::|d-\w\w-))(?:.* )?(?:d-none|hidden)(?: |$)"
)
"""The classes of Bootstrap and Tailwind, whose style sheets are not fetched."""
_MEDIA = re.compile(r"@media([^{]*)\{((?:[^{}]*+\{[^{}]*+\})*+)\s*\}")
_CHARSET = re.compile(rb"""<(?:meta\s[^>]{0,400}?charset|\?xml\s[^>]{0,80}?encoding)\s*=\s*["']?\s*([\w:.-]+)""", re.I)
_CONTROL = re.compile(
    r"(?i)[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:0*(?:[1-8]|1[124-9]|2\d|3[01]|6553[45])(?!\d)|x0*(?:[1-8bcef]|1[\da-f]|fff[ef])(?![\da-f]));?"
)
"""Characters that lxml parses, but refuses to be given."""
_PUBLISHED = re.compile(r"publi(sh|cation)|pub_?date|issued|created|(^|[.:_-])date$", re.IGNORECASE)
_BLOCKS = re.compile(r"h[1-6]|p|div|li|d[dt]|tr|pre|blockquote|section|article|aside|header|footer|summary|\w*caption")
_LIST_TYPES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_LIST_STYLE = re.compile(r";list-style(?:-type)?:[^;]*?(?:(lower|upper)-(\w)|none)")


def read_html(data: bytes, name: str) -> Content:
    declared = _CHARSET.search(re.sub(rb"(?s)<!--.*?(?:-->|\Z)", b"", data[:20_000]))
    label = declared[1].decode().lower() if declared else None
    # A label that could be read as ASCII is not in UTF-16, whatever it says.
    return read_markup(decode(data, name, "utf-8" if label and label.startswith("utf-16") else label), name)


def read_markup(source: str, name: str) -> Content:
    tree = _parse(source, name)
    title, date = tree.findtext(".//title"), _date(tree)
    tree = _with_styles_inline(tree, name)
    _apply_styles(tree)
    _number_lists(tree)
    return Content([page_of(_blocks(tree, name))], title, date)


def _parse(source: str, name: str) -> Any:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True)
    tree = html.document_fromstring((_CONTROL.sub(" ", source).strip() or "<p>").encode(errors="replace"), parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):  # it has dropped the rest
        raise BadInput(f"{name} is oversized: it nests over 256 deep, or has a 10 MB element. Print it to PDF.")
    return tree


def _with_styles_inline(tree: Any, name: str) -> Any:
    """The page with the rules of its `<style>` elements, as they hold on a wide screen, in its `style` attributes."""

    def on_screen(media: str) -> bool:
        return not re.search(r"^(?!.*screen).*print|max-(?:device-)?width|prefers-|portrait", media)

    sheets = [sheet for sheet in tree.iter("style") if sheet.text]
    for sheet in sheets:
        rules = _MEDIA.sub(lambda found: found[2] * on_screen(found[1]), sheet.text)
        sheet.text = rules * on_screen(sheet.attrib.pop("media", ""))
    with suppress(css_inline.InlineError):  # a browser, too, shows a page whose styles are broken
        if sheets:
            return _parse(css_inline.inline(html.tostring(tree, encoding=str), load_remote_stylesheets=False), name)
    return tree


def _style(element: Any) -> str:
    return ";" + re.sub(r"!important|\s", "", element.get("style", "").lower()) + ";"


def _apply_styles(tree: Any) -> None:
    """Empty what is hidden or struck out, and rewrite what is raised."""
    unseen, lifted = tree.xpath(_UNSEEN), list(tree.iter("sup"))
    is_linked = bool(tree.xpath("//link[@rel='stylesheet']"))
    for element in tree.xpath("//body//*[@style or @class]"):
        style = _style(element)
        if (
            _UNSEEN_STYLE.search(style)
            or (is_linked and _UNSEEN_CLASSES.search(element.get("class", "")))
            or (
                re.search(";font-size:0(?:px|pt|em)?;", style)
                and not element.xpath(".//*[contains(@style, 'font-size')]")
            )
        ):
            unseen.append(element)
        elif _RAISED_STYLE.search(style) and element.tag in ("span", "font", "a", "small"):
            lifted.append(element)
        elif _APART_STYLE.search(style):
            element.text, element.tail = f" {element.text or ''}", f" {element.tail or ''}"
        elif _SPREADS_STYLE.search(style):
            _part_figures(element)
    for element in unseen:
        if element.tag in ("td", "th") and ";display:none;" not in _style(element) and element.get("hidden") is None:
            element[:], element.text = [], ""  # it still takes up its column
        elif element.getparent() is not None and element.tag != "body":
            element.drop_tree()
    for element in lifted:
        element[:], element.text = [], raised(element.text_content())
    _show_controls(tree)


def _part_figures(parent: Any) -> None:
    """Boxes side by side. `$` and `9` in two of them still make one price, but `10` and `20` do not make 1020."""
    for left, right in pairwise(parent.iterchildren("*")):
        if not left.tail and left.text_content()[-1:].isalnum() and right.text_content()[:1].isalnum():
            left.tail = " "


def _show_controls(tree: Any) -> None:
    """Write out what a form holds, and what a table's icons stand for."""
    for cell in tree.xpath("//td[*][not(.//td)][not(.//text()[normalize-space()][not(ancestor::svg)])]"):
        cell.text = "".join(cell.xpath("(.//@alt | .//@aria-label | .//svg/title/text())[normalize-space()]")[:1])
    for drawing in tree.xpath("//svg"):
        drawing.drop_tree()
    for menu in tree.xpath("//select"):
        menu[:], menu.text = [], f" {', '.join(map(_text, menu.xpath('.//option[@selected]')))} "
    for box in tree.xpath("//input[@type='checkbox' or @type='radio']"):
        box.text = " ☐ " if box.get("checked") is None else " ☒ "
    for field in tree.xpath("//input[not(@type) or @type='text' or @type='number' or @type='date']"):
        field.text = f" {line(field.get('value', ''))} "


def _number_lists(tree: Any) -> None:
    for listing in tree.iter("ol"):
        format, number = _LIST_TYPES.get(listing.get("type"), "decimal"), _integer(listing, "start", 1)
        if styled := _LIST_STYLE.search(_style(listing)):
            format = styled[1] + ("Roman" if styled[2] == "r" else "Letter") if styled[1] else "none"
        for item in listing.iterchildren("li") if format != "none" else ():
            number = _integer(item, "value", number) + 1
            while len(item) and not (item.text or "").strip() and _BLOCKS.fullmatch(str(item[0].tag)):
                item = item[0]
            item.text = f"{numeral(number - 1, format)}. {item.text or ''}"


def _integer(element: Any, attribute: str, default: int) -> int:
    found = re.match(r"\s*(\d{1,6})", element.get(attribute, ""))
    return int(found[1]) if found else default


def _date(tree: Any) -> datetime.date | None:
    """When the page was published, by its meta tags, its JSON-LD or its first `<time>`."""
    tagged = [
        meta.get("content", "")
        for meta in tree.iter("meta")
        if _PUBLISHED.search(meta.get("property") or meta.get("name") or meta.get("itemprop") or "")
    ]
    linked = re.findall(r'"datePublished"\s*:\s*"([^"]+)', " ".join(tree.xpath("//script/text()")))
    dates = (iso_date(text.replace("/", "-")[:10]) for text in [*tagged, *linked, *tree.xpath("//time/@datetime")])
    return next(filter(None, dates), None)


def _blocks(parent: Any, name: str) -> Iterator[Block]:
    """Inline text runs on until a table or another block begins. A table that holds tables is only layout."""
    level = int(parent.tag[1]) if re.fullmatch(r"h[1-6]", parent.tag) else 0
    run = parent.text or ""
    for child in parent.iterchildren("*"):
        if child.tag == "table" and child.find(".//table") is None:
            caption = " ".join(map(_text, child.iter("caption")))
            yield from [(line(run), level), (line(caption), 0), (_table(child, name), 0)]
            run = ""
        elif any(_BLOCKS.fullmatch(inner.tag) for inner in child.iter("*")):
            yield line(run), level
            yield from _blocks(child, name)
            run = ""
        else:
            run += _text(child)
        run += child.tail or ""
    yield line(run), level


def _table(table: Any, name: str) -> str:
    lines = sorted(table.iter("tr"), key=lambda row: {"thead": 0, "tfoot": 2}.get(row.getparent().tag, 1))
    rows: Rows = []
    merges, head_rows, width = [], 0, 0
    taken: dict[int, int] = {}  # for each column, the last row that a cell from above reaches
    for y, row in enumerate(lines):
        cells: list[str] = []
        for cell in row.iterchildren("td", "th"):
            while taken.get(len(cells), -1) >= y:
                cells.append("")
            x, across = len(cells), min(_integer(cell, "colspan", 1), 1000) or 1
            if (down := _integer(cell, "rowspan", 1)) != 1:
                down = 1 + len(list(islice(row.itersiblings("tr"), down - 1 if down else None)))
            if across > 1 or down > 1:
                merges.append(Merge(y, x, y + down - 1, x + across - 1))
                taken.update(dict.fromkeys(range(x, x + across), y + down - 1))
            cells += [_text(cell), *[""] * (across - 1)]
            width = max(width, len(cells))
            check_cells(len(lines) * width, name)
        head_rows += head_rows == y and (row.getparent().tag == "thead" or row.find("td") is None)
        rows.append(cells)
    return table_text(rows, merges, head_rows if head_rows < len(rows) else 0)


def _text(element: Any) -> str:
    inside = "".join(_text(child) + (child.tail or "") for child in element.iterchildren("*"))
    gap = " " if element.tag == "br" or _BLOCKS.fullmatch(element.tag) else ""
    return f"{gap}{element.text or ''}{inside}{gap}"
