"""What DOCX and XLSX files have in common: both are XML in a ZIP archive."""

import io
import re
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def xml_text(text: str) -> str:
    return _NOT_XML.sub("", text)


def timeless(archive: io.BytesIO) -> bytes:
    """The archive without the time of writing, since an approval is bound to its bytes."""
    undated = io.BytesIO()
    with ZipFile(archive) as old, ZipFile(undated, "w") as new:
        for name in old.namelist():
            new.writestr(ZipInfo(name), old.read(name), ZIP_DEFLATED)
    return undated.getvalue()
