import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signoff.state.documents import Document, Page, Source
from signoff.tools.documents.quotes import find, origins, stands

PAGES = [
    "Intro. Same line.",
    "We’re unable to re-\nfund after 45 days. The ﬁnal fee: 1,200.50\n7 8\nSame line. 期限为３０天。",
]
DOCUMENT = Document(id="d", format="pdf", pages=[Page(number=n, text=text) for n, text in enumerate(PAGES, 1)])
SOURCE = Source(location="a.pdf", document="d")


@pytest.mark.parametrize(
    ("asked", "stored"),
    [
        ("We're unable to re-fund  after 45 days.", "We’re unable to re-\nfund after 45 days."),
        ("final fee", "ﬁnal fee"),
        ("期限为30天", "期限为３０天"),
    ],
)
def test_a_quote_comes_back_in_the_sources_spelling_and_with_its_real_page(asked, stored):
    evidence = find(asked, SOURCE, DOCUMENT, near=1)
    assert (evidence.quote, evidence.page) == (stored, 2)
    assert evidence.before + evidence.quote + evidence.after == PAGES[1]
    assert stands(evidence, DOCUMENT) and not stands(evidence.model_copy(update={"page": 1}), DOCUMENT)


@pytest.mark.parametrize(
    "quote", ["after 46 days", "5 days", "able to", "200.50", "fee: 1,200", "78", "We… days", " ", "."]
)
def test_invented_or_clipped_words_are_no_quote(quote):
    assert find(quote, SOURCE, DOCUMENT) is None


@pytest.mark.parametrize("lead", [0, 4990, 5000, 123_456])
def test_a_quote_is_found_anywhere_in_a_long_text(lead):
    document = Document(id="d", format="text", pages=[Page(text="." * lead + "The fee is due.")])
    assert find("The fee is due", SOURCE, document).quote == "The fee is due"


def test_a_repeated_quote_is_taken_from_the_page_named():
    assert [find("Same line.", SOURCE, DOCUMENT, near).page for near in (None, 2, 9)] == [1, 2, 1]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab1 \n.ﬁé天’", max_size=30), st.text("ab1 .fié天'", max_size=4))
def test_whatever_is_found_stands_in_the_source(text, quote):
    document = Document(id="d", format="text", pages=[Page(text=text)])
    evidence = find(quote, SOURCE, document)
    assert evidence is None or (evidence.quote and evidence.quote in text)


def test_copies_and_reposts_go_back_to_the_oldest_but_agreeing_is_not_copying():
    def words(stem, count):
        return " ".join(f"{stem}{n}" for n in range(count))

    fact, paragraph = "Uptime is 99.9%.", words("lifted", 30)
    texts = {
        "repost": (f"Seen elsewhere: {fact} {paragraph} {words('a', 80)} Share this!", fact),
        "original": (f"{fact} {paragraph} {words('a', 80)}", f"{fact} {paragraph}"),
        "excerpt": (f"{words('b', 200)} {paragraph}", paragraph),
        "audit": (f"{fact} {words('c', 80)}", fact),
    }
    documents = {name: Document(id=name, format="text", pages=[Page(text=text)]) for name, (text, _) in texts.items()}
    dates = {"original": datetime.date(2020, 1, 1), "repost": datetime.date(2021, 1, 1)}
    evidence = [
        find(quote, Source(location=name, document=name, date=dates.get(name)), documents[name])
        for name, (_, quote) in texts.items()
    ]
    expected = {"original": "original", "repost": "original", "excerpt": "original", "audit": "audit"}
    assert origins(evidence, documents.get) == expected
