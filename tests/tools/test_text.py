import pytest

from signoff.state.errors import BadInput
from signoff.tools.text import decode


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("", "utf-8"),
        ("a: £5\n", "utf-8"),
        ("☐ yes ☐ no \uf0b7 item ✓ → ★★★ ®", "utf-8"),
        ("BMW \x1b[31mfailed\x1b[0m\0", "utf-8"),
        ("→ Acme\n", "utf-8-sig"),
        ("价格\t12\n", "utf-16"),
        ("goal: list the commits\n" * 100 + "name: 发布说明——朱镕\n", "gbk"),
        ("Société Générale;€12;“net”\n", "cp1252"),
        ("The notes are signed by Mr Åström, and it’s £5.\n", "cp1252"),
        ("本產品的保固期限為三年，自購買日起算。\n", "big5"),
        ("この製品の保証期間は二年です。\n", "shift_jis"),
        ("no byte order mark\n", "utf-16-le"),
        ("退款期限为30天。\n", "utf-16-be"),
    ],
    ids=range(13),
)
def test_text_as_it_was_saved(text, encoding):
    assert decode(text.replace("\n", "\r\n").encode(encoding), "a") == text


def test_a_declared_charset_counts_unless_the_text_is_utf8():
    assert decode("價格".encode("big5"), "a", "big5") == decode("價格".encode(), "a", "big5") == "價格"


def test_what_is_not_text_is_refused():
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        decode(bytes(range(256)) * 4, "a")
