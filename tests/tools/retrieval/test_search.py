from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signoff.state.documents import Document, Page
from signoff.tools.documents.parse import parse
from signoff.tools.retrieval import index
from signoff.tools.retrieval.encoder import load_encoder
from signoff.tools.retrieval.layout import MAX_QUOTE, spans, widen
from signoff.tools.retrieval.question import Question
from signoff.tools.retrieval.search import search
from signoff.tools.retrieval.terms import terms

TERMS = """# Kestrel terms

## Pricing
The price of the Team plan is $14 a seat each month.

## Availability
The service level agreement (SLA) promises 99.9% uptime.

## Credits
A missed SLA earns a tenth of the monthly fee.

## Refunds
You have 30 days from the purchase.

## Data
Files are stored in Frankfurt. Kestrel encrypts them at rest.
"""
CHINESE = """白鹭电钻
白鹭电钻重一点四公斤，电池在四十五分钟内充满。整机的保修期为三年，电池为一年。

苍鹰电锯
苍鹰电锯产于宁波，链条长四十厘米，建议零售价为八百元。
"""
FILLER = "The committee met in spring and reviewed the minutes of its earlier meetings without remark. "


def document(text, name="a.md"):
    return parse(text.encode(), name)


def printed(*pages):
    return Document(id="p", format="pdf", pages=[Page(number=n, text=text) for n, text in enumerate(pages, 1)])


def best(source, question, **options):
    matches = search([source], question, **options)
    assert matches.found
    return matches.passages[0]


@pytest.fixture
def model(monkeypatch):
    monkeypatch.delenv("SIGNOFF_ENCODER")
    if notice := load_encoder()[1]:
        pytest.skip(notice)


def test_terms_ignore_case_width_and_endings():
    assert terms("The ＲＥＦＵＮＤＳ of 1,200.50") == terms("refunded 1200.50") == ["refund", "1200.50"]
    assert terms("RFC9110 保修期") == ["rfc9110", "rfc", "9110", "保修", "修期"]


@pytest.mark.parametrize(
    ("question", "answer"),
    [("Where are files stored?", "Frankfurt"), ("How long is the refund window?", "30 days"), ("UPTIME", "99.9%")],
)
def test_the_answer_comes_first(question, answer):
    assert answer in best(document(TERMS), question).text


@pytest.mark.parametrize("question", ["Is there a free trial?", "Who founded Kestrel?", "What is it?", "", "保修期？"])
def test_what_the_document_does_not_say_is_not_found(question):
    assert not search([document(TERMS)], question, subject="Kestrel").found


def test_chinese():
    source = document(CHINESE, "a.txt")
    assert "三年" in best(source, "白鹭电钻的保修期是多久？").text
    assert not search([source], "麻雀吸尘器的噪音是多少？").found


def test_an_acronym_stands_for_the_words_that_define_it():
    question = "What does a missed service level agreement earn?"
    assert "a tenth" in best(document(TERMS), question).text
    source = document("# Terms\nA purchase order (PO) is needed.\n# Expiry\nA purchase order lapses in May.")
    assert "lapses in May" in search([source], "When does a PO lapse?").passages[0].text


def test_a_page_title_leads_to_a_table_that_does_not_repeat_it():
    rows = "".join(f"Line {letter} {n},100 {n},250\n" for n, letter in enumerate("abcdefghijklmnopqrstuvwxyz" * 2))
    mention = f"{FILLER * 2}The harvest summary for 2024 follows, and barley did well. {FILLER * 2}"
    source = printed(mention, FILLER * 9, f"Harvest Summary\n{rows}Barley 7,310 6,900")
    passage = search([source], "How much was the barley harvest?").passages[0]
    assert (passage.page, passage.page_index) == (3, 2)
    assert "Barley 7,310" in passage.text


@pytest.mark.parametrize(
    ("question", "decoy", "answer"),
    [
        ("How many trainees are there?", "Trainees pay $40, and trainees get 10% off.", "We have 310 trainees."),
        ("How many boats are there?", "Sails 7 9\nBoats and more boats sold well", "The fleet has 12 boats."),
        ("How many boats are there?", "10.2 Boats Rental Plan\n10.3 Boats Sale Plan", "The fleet has 12 boats."),
        ("When was the bridge opened?", "The bridge opened, a bridge of 3 arches.", "The bridge opened in 1931."),
        ("How long does the lease last?", "The lease is the last lease of 2.", "The lease runs for ten years."),
        ("What were repair costs?", "Repair costs and repair costs again matter.", "Repair costs came to $900."),
    ],
)
def test_a_value_of_the_kind_asked_for_beats_more_mentions(question, decoy, answer):
    assert answer in search([printed(decoy, f"{FILLER}{answer}", *[FILLER] * 5)], question).passages[0].text


def test_an_acronym_stands_for_a_name_that_is_spelled_out_more_than_once():
    signed, elected = "Signed by the Head Of Rowing and the Chief Harbour Master.", "Ada is Chief Harbour Master."
    assert "Chief Harbour Master" in search([printed(FILLER, signed, elected)], "Who is the CHM?").passages[0].text
    assert not search([printed(FILLER, signed)], "Who is the CHM?").found


def test_a_short_question_prefers_its_words_in_their_order():
    source = printed("Filter cold water, and never filter hot water.", f"{FILLER}Change the water filter in May.")
    assert best(source, "water filter").page == 2


def test_the_company_is_the_subject_and_its_headquarters_are_its_head_office():
    source = printed("The company sells tea. The company is old.", "Our head office is in Leeds.", FILLER)
    assert best(source, "Where is the company headquartered?").page == 2


@pytest.mark.parametrize(
    ("text", "is_claim"),
    [
        ("True or false: pets allowed", True),
        ("Is it true that the tenant pays for repairs?", True),
        ("The tenant may sublet the rooms.", True),
        ("May the tenant sublet the rooms?", False),
        ("List the fees that are due.", False),
        ("We have a lease. When does it end?", False),
        ("refund policy", False),
    ],
)
def test_a_claim_is_told_from_a_question(text, is_claim):
    question = Question(text, "")
    assert question.is_claim == is_claim
    assert "true" not in question.terms


def test_one_shared_word_does_not_answer_a_short_question():
    assert not search([document(TERMS)], "Are refunds given for concert tickets?").found


def test_in_a_long_question_the_names_that_a_document_repeats_are_no_answer():
    duties = ["heat", "paint", "sweep", "insure", "light", "guard"]
    lease = printed(*(f"The Main Tenant shall {duty} the Leased Rooms for the Head Landlord." for duty in duties))
    assert "insure" in best(lease, "Must the Main Tenant insure the Leased Rooms for the Head Landlord?").text
    assert not search([lease], "May the Main Tenant sublet the Leased Rooms of the Head Landlord?").found


def test_a_quote_grows_to_the_end_of_a_sentence_or_row_but_not_of_a_printed_line():
    text = "It rained. The roof held. Repairs\nwere put off until"
    assert text[slice(*widen(text, 0, 10, 0, len(text)))] == "It rained. The roof held."
    text = "Oats 10 12\nRye 7 9\nBarley and"
    assert text[slice(*widen(text, 0, 10, 0, len(text)))] == "Oats 10 12\nRye 7 9"


def test_rows_stay_whole_and_are_found_by_their_column_names():
    rows = [f"part{n},Made in hall {n}. Checked: yes,{n}" for n in range(200)]
    passage = best(document("\n".join(["name,note,weight", *rows]), "a.csv"), "What is the weight of part150?")
    assert "part150 | Made in hall 150. Checked: yes | 150" in passage.text.splitlines()
    assert all(line.count(" | ") == 2 for line in passage.text.splitlines())


def test_every_document_that_answers_gets_a_place():
    loud = document("".join(f"# Refund rule {n}\nA refund is paid in case {n}.\n" for n in range(30)))
    quiet = document(f"{FILLER}No refund is ever paid.", "b.txt")
    silent = document(FILLER, "c.txt")
    passages = search([loud, silent, quiet, loud], "Is a refund paid?").passages
    assert sorted(passage.document for passage in passages) == sorted([loud.id, loud.id, quiet.id])
    assert len({passage.text for passage in passages}) == 3


def test_no_documents_and_empty_ones():
    assert search([], "price").passages == search([printed("", " \n")], "price").passages == ()
    assert search([printed(""), document(TERMS)], "price").found


PIECES = [
    "price",
    "x" * 250,
    "Big Heading\n",
    " ",
    ". ",
    "\n",
    "\r\n\r\n",
    "; ",
    " | ",
    "保修期" * 30,
    "。",
    "\ud800",
    "7",
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=60).map("".join), min_size=1, max_size=3))
def test_spans_hold_all_the_text_and_quotes_are_short_separate_slices(pages):
    source = printed(*pages)
    cut = [pages[span.page][span.start : span.end] for span in spans(source)]
    assert "".join("".join(cut).split()) == "".join("".join(pages).split())
    passages = search([source], "the price in the big heading", limit=5).passages
    for passage in passages:
        assert passage.text == pages[passage.page - 1][passage.start : passage.end]
        assert 0 < len(passage.text) <= MAX_QUOTE
    assert all(a.page != b.page or a.end <= b.start or b.end <= a.start for a, b in combinations(passages, 2))


def test_threads_build_an_index_once_and_a_damaged_one_is_rebuilt(tmp_path, monkeypatch):
    source, built = document(TERMS), []
    expected = search([source], "uptime")
    monkeypatch.setattr(index, "spans", lambda source: built.append(source) or spans(source))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: search([source], "uptime", cache=tmp_path), range(8))) == [expected] * 8
    assert len(built) == 1
    [stored] = tmp_path.glob("*.npz")
    stored.write_bytes(stored.read_bytes()[:200])
    assert search([source], "uptime", cache=tmp_path) == expected
    assert len(built) == 2


def test_a_file_that_is_parsed_anew_gets_a_new_index(tmp_path):
    best(printed("The price is $5."), "price", cache=tmp_path)
    assert best(printed(FILLER, "The price is $5."), "price", cache=tmp_path).page == 2


def test_a_cache_that_cannot_be_written_costs_no_answer(tmp_path):
    (tmp_path / "file").touch()
    assert "$14" in best(document(TERMS), "price", cache=tmp_path / "file").text


def test_the_model_knows_which_word_a_short_question_is_about(model):
    source = document(f"{TERMS}\n## Changes\nThis policy is reviewed in May.")
    assert "30 days" in best(source, "What is the refund policy?").text
    assert not search([source], "What is the parking policy?").found


def test_the_model_finds_an_answer_in_other_words(model):
    assert "$14" in best(document(TERMS), "How much does it cost?").text
    assert "Frankfurt" in search([document(TERMS)], "True or false: documents are kept in Germany.").passages[0].text
    assert search([document(TERMS)], "Is there a mobile app?").status == "not_found"


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("What is the termination fee?", "Fees. The fee is $40 a month. Termination needs notice."),
        ("Does it grant a patent licence?", 'A patent licence is "narrow" if it grants too little.'),
        ("What was the rent in 2024?", "In 2019 the rent was $900."),
        ("Is attribution required?", "Copies must keep the copyright notice."),
    ],
)
def test_a_near_match_is_neither_an_answer_nor_silence(model, question, text):
    assert search([document(f"{text}\n\n{FILLER}", "a.txt")], question).status == "unsure"
