"""A PDF's page as a picture, with the places where a quote is printed.

It is drawn in a process of its own, because PDFium is not safe in threads and a damaged file can crash it.
"""

import base64
import io
import json
import os
import sys
import unicodedata
from collections.abc import Iterator
from typing import Any, TypedDict

LONG_SIDE = 1600
SECONDS = 30
_SHORTEST_PART = 4
_MARGIN = 30


class Picture(TypedDict):
    png: str
    """In base64."""
    width: int
    height: int
    marks: list[tuple[int, int, int, int]]
    """Left, top, width and height, in pixels. Empty if the quote is not in the page's text, as on a scan."""


async def draw(pdf: bytes, page: int, quote: str, before: str) -> Picture | None:
    """None if the page cannot be drawn. `before` tells which occurrence of the quote is meant."""
    from signoff.tools import process

    request = json.dumps([page, quote, before]).encode() + b"\n" + pdf
    done = await process.run([sys.executable, "-P", __file__], stdin=request, timeout=SECONDS, limit=30_000_000)
    picture: Picture | None = json.loads(done.stdout) if done.code == 0 else None
    return picture


def picture(pdf: bytes, number: int, quote: str, before: str) -> Picture:
    import pypdfium2 as pdfium

    document = pdfium.PdfDocument(pdf)
    document.init_forms()
    page = document[number - 1]
    bitmap = page.render(scale=LONG_SIDE / max(page.get_size()))
    to_pixels, marks = bitmap.get_posconv(page).to_bitmap, []
    for left, bottom, right, top in _rectangles(page.get_textpage(), quote, before):
        (x1, x2), (y1, y2) = map(sorted, zip(to_pixels(left, top), to_pixels(right, bottom), strict=True))
        marks.append((x1 - 3, y1 - 3, x2 - x1 + 6, y2 - y1 + 6))
    image = bitmap.to_pil()
    left, right = _printed_width(image)
    image.crop((left, 0, right, image.height)).save(png := io.BytesIO(), "PNG", compress_level=3)
    marks = [(x - left, y, width, height) for x, y, width, height in marks]
    return Picture(png=base64.b64encode(png.getvalue()).decode(), width=right - left, height=image.height, marks=marks)


def _printed_width(image: Any) -> tuple[int, int]:
    """Blank side margins are cut, so that the print is larger in a narrow panel."""
    from PIL import ImageOps

    left, _, right, _ = ImageOps.invert(image.convert("L")).getbbox() or (0, 0, image.width, 0)
    return max(min(left - _MARGIN, image.width // 6), 0), min(max(right + _MARGIN, image.width * 5 // 6), image.width)


def _rectangles(text: Any, quote: str, before: str) -> Iterator[tuple[float, float, float, float]]:
    from pypdfium2 import raw

    folded = [_fold(chr(raw.FPDFText_GetUnicode(text, at))) for at in range(text.count_chars())]
    places = [at for at, letters in enumerate(folded) for _ in letters]
    for start, end in _spans("".join(folded), quote, _fold(before)):
        count = text.count_rects(places[start], places[end - 1] - places[start] + 1)
        yield from [text.get_rect(at) for at in range(count)]


def _spans(page: str, quote: str, before: str) -> list[tuple[int, int]]:
    """The quote as a whole. Or else its lines, which the file may store in another order than they are read in."""
    if whole := _span(page, _fold(quote), before):
        return [whole]
    spans = []
    for line in map(_fold, quote.replace(" | ", "\n").splitlines()):
        if len(line) >= _SHORTEST_PART and (span := _span(page, line, before)):
            spans.append(span)
        before += line
    return spans


def _span(page: str, words: str, before: str) -> tuple[int, int] | None:
    def agreement(at: int) -> int:
        return len(os.path.commonprefix([page[:at][::-1], before[::-1]]))  # noqa: RUF071 (they are no paths)

    starts = [at for at in range(len(page)) if page.startswith(words, at)] if words else []
    return (start := max(starts, key=agreement), start + len(words)) if starts else None


def _fold(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text))).casefold()


if __name__ == "__main__":
    head, _, data = sys.stdin.buffer.read().partition(b"\n")
    json.dump(picture(data, *json.loads(head)), sys.stdout)
