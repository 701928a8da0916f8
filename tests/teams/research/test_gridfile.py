import pytest

from signoff.state.errors import BadInput
from signoff.teams.research.gridfile import read_grid
from tests.support.documents import xlsx

QUESTION = "退款期限是多少天, if any?"
CLEAN = f'subject,question,source\n2024,"{QUESTION}",docs/a.pdf\n'


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        CLEAN.encode("gbk"),
        f"Subject\tQuestion\tSource\n2024\t{QUESTION}\tdocs\\a.pdf\n".encode("utf-16"),
        f"sep=;\nVendors, spring\n\nSOURCE; Owner; Subject ;Questions\ndocs/a.pdf;me;2024;{QUESTION}\n;;;\n".encode(),
        xlsx(
            Cover=[["Read me"]],
            Grid=[["Title"], [], ["", "subject", "question", "source"], ["", 2024, QUESTION, "docs/a.pdf"]],
        ),
    ],
    ids=["clean", "bom", "gbk", "tabs", "semicolons", "xlsx"],
)
def test_a_grid_as_people_save_it(tmp_path, data):
    (tmp_path / "grid").write_bytes(data)
    (ask,) = read_grid(tmp_path / "grid")
    assert (ask.subject, ask.question, ask.sources) == ("2024", QUESTION, [str(tmp_path / "docs" / "a.pdf")])


def test_rows_for_one_cell_pool_their_sources(tmp_path):
    (tmp_path / "grid.csv").write_text("subject,question,source\nA,Q,a.md\nA,Q,https://a.test/x\nA,Q,a.md\n")
    assert [ask.sources for ask in read_grid(tmp_path / "grid.csv")] == [[str(tmp_path / "a.md"), "https://a.test/x"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("vendor,question,source\nA,Q,a.md\n", "header row with subject, question, source"),
        ("subject,question,source\n\nA,,a.md\n", "row 3 has no question"),
        ("subject,question,source\nA,Price, per seat?,a.md\n", "row 2 has more cells"),
    ],
)
def test_a_bad_grid_is_refused_with_its_row(tmp_path, text, cause):
    (tmp_path / "grid.csv").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_grid(tmp_path / "grid.csv")


def test_a_grid_for_shared_sources_needs_no_source_column(tmp_path):
    (tmp_path / "grid.csv").write_text("Question,Subject\nQ,A\n")
    assert [(ask.subject, ask.question, ask.sources) for ask in read_grid(tmp_path / "grid.csv")] == [("A", "Q", [])]
