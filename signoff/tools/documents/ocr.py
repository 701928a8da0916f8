"""The text in scans and photos, by RapidOCR. Its models read English and Chinese, and come in its package."""

import io
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from statistics import median
from typing import Any

from signoff.state.documents import Page
from signoff.state.errors import BadInput
from signoff.tools.documents.content import Content
from signoff.tools.documents.printed import Piece, reading_order, with_tables

PAGE_LIMIT = 500
SIDE = 2000
"""The longer side of a page in pixels, as it is read: about 170 dpi."""
SMALLEST_PHOTO = 500
"""In pixels. A smaller image in a folder, a message or a document is taken for a logo."""
_SURE, _LEGIBLE = 0.9, 0.7
"""Mean confidences: above the first a page is the right way up, and below the second its text is noise."""

progress: ContextVar[Callable[[int, int], None]] = ContextVar("progress", default=lambda done, total: None)
"""Is told how many of a file's pages have been recognised, and how many there are."""


def read_image(data: bytes, name: str) -> Content:
    from PIL import Image

    image: Any = Image.open(io.BytesIO(data))
    count = image.n_frames if image.format == "TIFF" else 1
    pages = []
    for index in range(count):
        report(index, count, name)
        image.seek(index)
        text = recognise(_on_white(image))
        pages.append(Page(number=index + 1 if count > 1 else None, text=text or "", ocr=True))
    report(count, count, name)
    return Content(with_tables(pages), scanned=tuple(page.number for page in pages if page.number and not page.text))


def read_pictures(pictures: Sequence[bytes], name: str, *, is_alone: bool) -> list[Page]:
    """A page for each picture in a document that may hold text. Beside other text, it must look like print."""
    from PIL import Image

    pages = []
    for index, data in enumerate(pictures):
        with suppress(OSError, Image.DecompressionBombError), Image.open(io.BytesIO(data)) as opened:  # a drawing
            if is_alone or (max(opened.size) >= SMALLEST_PHOTO and looks_printed(_on_white(opened))):
                report(index, len(pictures), name)
                pages.append(Page(text=recognise(_on_white(opened), is_aside=not is_alone) or "", ocr=True))
    if pages:
        report(len(pictures), len(pictures), name)
    return with_tables([page for page in pages if page.text])


def looks_printed(image: Any) -> bool:
    """Whether a PIL image is mostly pale, unlike a photograph, and its rows cross many strokes, unlike a chart's."""
    import numpy

    grey = image.convert("L")
    grey.thumbnail((800, 800))
    ink = numpy.asarray(grey) < 160
    strokes = (ink[:, 1:] & ~ink[:, :-1]).sum(axis=1)
    return bool(ink.mean() < 0.25 and (strokes >= 10).sum() > 0.3 * (strokes > 0).sum())


def _on_white(image: Any) -> Any:
    from PIL import Image, ImageOps

    frame = ImageOps.exif_transpose(image)
    frame = (frame.point(lambda value: value / 256) if frame.mode.startswith("I") else frame).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame)


def report(done: int, total: int, name: str) -> None:
    if total > PAGE_LIMIT:
        raise BadInput(f"{name} is oversized: it has more than {PAGE_LIMIT} scanned pages. Split it.")
    progress.get()(done, total)


def recognise(image: Any, *, is_aside: bool = False) -> str | None:
    """The text of a PIL image, whichever way up it is. It is empty for a blank page, and None for an illegible one.

    A picture beside a document's text is read only upright, and only if it is read well: it may be a mere drawing.
    """
    image = image.convert("RGB")
    image.thumbnail((SIDE, SIDE))
    darkest, lightest = image.convert("L").getextrema()
    if lightest - darkest < 24:
        return ""
    best, confidence = None, _SURE if is_aside else _LEGIBLE
    for angle in (0,) if is_aside else (0, 180, 90, 270):
        found = _engine()(image.rotate(angle, expand=True))
        if not getattr(found, "txts", None):
            if angle == 0 and found.boxes is None:
                break
            continue
        sizes = [box.max(axis=0) - box.min(axis=0) for box in found.boxes]
        is_level = sum(width for width, _ in sizes) > sum(height for _, height in sizes)
        mean = sum(score * len(text) for score, text in zip(found.scores, found.txts, strict=True))
        mean *= (1 if is_level else _SURE) / max(1, sum(map(len, found.txts)))
        if mean > confidence:
            best, confidence = found, mean
        if confidence > _SURE:
            break
    return "\n".join(reading_order(_lines(best.boxes, best.txts))) if best else None


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    # Doubtful lines are kept, since a sentence with a line left out would read as if it were whole.
    settings = {"Global.log_level": "critical", "Global.use_cls": False, "Global.text_score": 0.0}
    settings |= {"Det.limit_type": "max", "Det.limit_side_len": 1280, "Rec.rec_batch_num": 1}
    # Files are read side by side, and on a busy machine more threads only spin.
    return RapidOCR(params=settings | {"EngineConfig.onnxruntime.intra_op_num_threads": 1})


def _lines(boxes: Any, texts: list[str]) -> list[list[Piece]]:
    """The recognised pieces as lines, from the top, once the page's skew is taken out."""
    long = sorted(boxes, key=lambda box: box[0][0] - box[1][0])[: len(boxes) // 2 + 1]
    skew = median(math.atan2(box[1][1] - box[0][1], box[1][0] - box[0][0]) for box in long)
    level = boxes @ [[math.cos(skew), -math.sin(skew)], [math.sin(skew), math.cos(skew)]]
    lines: list[list[Piece]] = []
    floor = -math.inf
    for box, text in sorted(zip(level, texts, strict=True), key=lambda pair: pair[0][:, 1].mean()):
        (left, top), (right, bottom) = box.min(axis=0), box.max(axis=0)
        if (top + bottom) / 2 > floor:
            lines.append([])
            floor = bottom - (bottom - top) / 10
        if text.strip():
            lines[-1].append(Piece(left / 3, right / 3, text.strip()))  # about 3 pixels to the point
    return [sorted(line) for line in lines if line]
