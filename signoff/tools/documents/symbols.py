"""Symbol and Wingdings store a picture under a letter's code. Read as text, a tick is lost and 5 µg becomes 5 g."""

import re

PRIVATE = re.compile("[\uf020-\uf0ff]")
"""Where Word and PDF put those codes."""


def _table(codes: str, signs: str) -> dict[int, str]:
    return dict(zip(map(ord, codes), signs, strict=True))


_SYMBOL = _table("abdglmpsDSW-\xa3\xb3\xb1\xb4\xb8\xb9\xbb\xb0\xb7\xae\xd6", "αβδγλµπσΔΣΩ−≤≥±×÷≠≈°•→√")
_SYMBOL |= {ord(sign): sign for sign in "0123456789%()+<=>/.,"}
_FONTS = {
    "wingdings2": _table("OPQRST\xa3", "✗✓☒☑☒☒☐"),
    "wingdings": _table("\xfb\xfc\xfd\xfe\xa8opqrx\xa7ln\xe0\xe8", "✗✓☒☑☐☐☐☐☐☒•••→→"),
    "symbol": _SYMBOL,
}
_FONTS["opensymbol"] = _FONTS["wingdings"] | _SYMBOL  # LibreOffice draws both with it


def in_font(text: str, font: str) -> str:
    """The text as this font draws it. A picture that is not listed is left as it is."""
    name = re.sub(r"^[a-z]{6}\+|[ ,-]|regular|mt$", "", font.lower())
    table = _FONTS.get(name, {})
    return text.translate(table | {0xF000 + code: sign for code, sign in table.items()}) if table else text
