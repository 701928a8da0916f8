import json
import subprocess
import sys

import pytest

from signoff.state.errors import BadInput
from signoff.tools.cases.case import Case
from signoff.tools.cases.citations import cite
from signoff.tools.cases.store import CaseStore
from signoff.tools.retrieval.encoder import load_encoder

MAIL = Case(title="Invoices are sent twice", symptoms="Customers get two mails", root_cause="A retry has no key")
DISK = Case(title="Uploads fail", error_log="NoSpaceLeftException: /var", root_cause="Logs are never rotated")
ZONE = Case(title="报表日期差一天", symptoms="每天凌晨生成的报表日期不对", root_cause="容器的时区配置错误")
BY_HAND = "# 订单重复提交\n\n## Symptoms\n用户点击两次按钮之后，系统生成了两个相同的订单。\n\n## Owner\nAnn\n"


@pytest.fixture
def store(tmp_path):
    return CaseStore(tmp_path / "cases", tmp_path / "cache")


def titles(store, text):
    return [hit.case.title for hit in store.search(text)]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.mark.parametrize(
    ("query", "case"),
    [
        ("customer mailed twice", MAIL),
        ("no space left", DISK),
        ("凌晨的报表", ZONE),
        ("wrong timezone", ZONE),
        ("上传失败", DISK),
    ],
)
def test_search_by_words_within_and_across_languages(store, query, case):
    for known in (MAIL, DISK, ZONE):
        store.save(known)
    assert titles(store, query)[0] == case.title
    assert titles(store, "giraffe") == []


def test_search_by_meaning_survives_a_broken_cache(store, tmp_path, monkeypatch):
    for known in (MAIL, DISK, ZONE):
        store.save(known)
    query = "duplicate billing email"
    assert titles(store, query) == []
    monkeypatch.delenv("SIGNOFF_ENCODER")
    if notice := load_encoder()[1]:
        pytest.skip(notice)
    assert titles(store, query) == [MAIL.title]
    [cache] = (tmp_path / "cache").iterdir()
    cache.write_bytes(b"rubbish" * 1000)
    assert titles(store, query) == [MAIL.title]
    assert store.reindex() == 3
    assert cache.read_bytes().startswith(b"SQLite")


def test_recall_changes_nothing_and_sees_edits(store):
    path = store.folder / f"{store.save(MAIL).id}.md"
    (store.folder / ".lock").unlink()
    before = path.read_text()
    assert not any(store.search("invoices")[0].case.verified for _ in range(20))
    assert (list(store.folder.iterdir()), path.read_text()) == ([path], before)
    path.write_text(before.replace("two mails", "two parcels"))
    assert titles(store, "parcels") == [MAIL.title]


def test_only_a_test_or_a_person_verifies(store):
    claim = MAIL.model_copy(update={"verified": True, "other_fields": {"Verified": "true"}})
    assert not store.save(claim).verified
    assert store.save(MAIL, passed_test="pytest -q").verified_by == "test: pytest -q"
    assert store.save(MAIL).verified
    assert store.verify(store.save(DISK).id, notes="Saw it\n- verified: false").verified_by == "a person"


def test_a_verified_case_wins_a_tie(store):
    store.save(MAIL.model_copy(update={"fix": "alpha"}))
    tested = store.save(MAIL.model_copy(update={"fix": "gamma"}), passed_test="pytest")
    store.save(MAIL.model_copy(update={"fix": "omega"}))
    assert store.search("invoices twice")[0].case == tested


def test_a_wrong_case_stays_out_until_a_person_says_otherwise(store):
    case_id = store.save(MAIL, passed_test="pytest").id
    store.verify(case_id, correct=False, notes="It was the queue")
    again = store.save(MAIL, passed_test="pytest")
    assert (again.wrong, again.verified, store.cases(), titles(store, "invoices")) == (True, False, [], [])
    assert list(contents(store.folder)) == [f"{case_id}.md.rejected"]
    store.verify(case_id)
    assert titles(store, "invoices") == [MAIL.title]


def test_saving_again_changes_nothing_but_new_findings(store, monkeypatch):
    full = MAIL.model_copy(update={"error_log": "\x1b[31mat 10:00\r\n", "tags": ["a, b"], "evidence": [" x\n"]})
    first = store.save(full)
    before = contents(store.folder)
    monkeypatch.setattr("signoff.tools.cases.store._now", lambda: "later")
    assert store.save(full) == first
    assert store.save(full.model_copy(update={"error_log": "at 11:30"})) == first
    assert contents(store.folder) == before
    assert store.save(MAIL.model_copy(update={"ruled_out": ["DNS"]})).ruled_out == ["DNS"]
    assert len(store.cases()) == 1


def test_secrets_reach_neither_the_folder_nor_a_reader(store):
    secret = "hunter2"
    url = f"postgres://app:{secret}@db"
    case = Case(
        title=f"No {url}", error_log=url, environment={"DB_PASSWORD": "letmein"}, patch_attempts=[{"diff": url}]
    )
    store.verify(store.save(case, passed_test=f"check {url}").id, notes=url)
    assert secret not in str(contents(store.folder)) and "letmein" not in str(contents(store.folder))
    (store.folder / "pasted.md").write_text(f"## Symptoms\nrefused by {url}")
    shown = repr((store.search("refused"), store.get("pasted"), store.text("pasted"), store.cases()))
    assert secret not in shown and "refused by postgres://app:[REDACTED]@db" in shown


def test_a_case_is_stale_once_its_code_changes(store, tmp_path):
    source = tmp_path / "mail.py"
    source.write_text("class Mail:\n    def get_token(self):\n        return 1\n")
    cites = cite(tmp_path, ["mail.py::Mail.get_token", "absent.py", f"../{tmp_path.name}/../x"])
    case = store.save(MAIL.model_copy(update={"cites": cites}))

    def stale():
        return store.search("invoices", repo=tmp_path)[0].stale

    source.write_text("import os\n" + source.read_text(), newline="\r\n")
    assert stale() == []
    source.write_text(source.read_text().replace("1", "2"))
    assert stale() == ["mail.py::Mail.get_token has changed"]
    store.verify(case.id, repo=tmp_path)
    assert stale() == []
    source.unlink()
    assert stale() == ["mail.py::Mail.get_token is gone"]


def test_merge_keeps_findings_but_not_the_verdict_and_delete_undoes_it(store):
    kept, other = store.save(MAIL), store.save(DISK)
    twin = store.save(MAIL.model_copy(update={"symptoms": "Customers get two faxes", "ruled_out": ["DNS"]}), "pytest")
    assert [{first.id, second.id} for first, second, _ in store.duplicates()] == [{kept.id, twin.id}]
    merged = store.merge(kept.id, twin.id)
    assert (merged.ruled_out, merged.verified) == (["DNS"], False)
    assert store.merge(kept.id, twin.id) == merged
    assert [hit.case.id for hit in store.search("faxes")] == [kept.id]
    with pytest.raises(BadInput, match="merged away"):
        store.merge(twin.id, kept.id)
    assert store.link(other.id, kept.id, "caused_by").links[0].case_id == kept.id
    store.delete(kept.id)
    assert {case.id: case.links for case in store.cases()} == {twin.id: [], other.id: []}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_import_and_export_lose_nothing(store, tmp_path, encoding):
    source = tmp_path / "memory" / "cases"
    source.mkdir(parents=True)
    (source / "订单.md").write_text(BY_HAND, encoding, newline="\r\n")
    (source / "old.md.rejected").write_text("## Symptoms\nnever mind")
    assert sorted(store.import_from(source.parent).written) == ["old", "订单"]
    assert sorted(store.import_from(source.parent).unchanged) == ["old", "订单"]
    store.export_to(tmp_path / "out")
    assert contents(tmp_path / "out") == {"订单.md": BY_HAND.encode(), "old.md.rejected": b"## Symptoms\nnever mind"}


def test_import_overwrites_only_when_told(store, tmp_path):
    (source := tmp_path / "a.md").write_text(BY_HAND)
    store.import_from(source)
    store.verify("a")
    assert "--replace" in store.import_from(source).problems[0]
    assert store.get("a").verified
    assert store.import_from(source, replace=True).written == ["a"]
    assert not store.get("a").verified


def test_import_reads_json_records(store, tmp_path):
    record = {"id": "j1", "title": "T", "fix_suggestion": "F", "verified": True, "hit_count": 3, "superseded_by": None}
    (source := tmp_path / "export.json").write_text(json.dumps({"cases": [{"symptoms": "untitled"}, record]}))
    transfer = store.import_from(source)
    assert "case 1 has a bad 'title'" in transfer.problems[0]
    case = store.get("j1")
    assert (case.fix, case.verified, case.other_fields) == ("F", True, {"hit_count": "3"})


@pytest.mark.parametrize("depth", [600, 100_000])
def test_deeply_nested_json_is_refused(store, tmp_path, depth):
    nested = "[" * depth + "]" * depth
    (tmp_path / "a.json").write_text(f'{{"title": "T", "extra": {nested}}}')
    (tmp_path / "b.md").write_text(f'## Patch Attempts\n[{{"diff": {nested}}}]')
    assert "not valid JSON" in store.import_from(tmp_path / "a.json").problems[0]
    assert store.import_from(tmp_path / "b.md").written == ["b"]
    assert json.dumps(store.get("b").model_dump())


def test_bad_files_are_named_and_the_rest_goes_on(store):
    saved = store.save(MAIL)
    bad = {
        "binary.md": bytes(range(256)) * 9,
        "huge.md": b"## Symptoms\n" + b"x" * 1_000_000,
        "empty.md": b"",
        "escape.md": b"> case_id: `../outside`",
        "copy.md": store.text(saved.id).encode(),
    }
    for name, data in {**bad, "README.md": b"Our cases"}.items():
        (store.folder / name).write_bytes(data)
    assert titles(store, "invoices") == [MAIL.title]
    assert len(store.problems) == len(bad)
    assert all(name in "".join(store.problems) for name in bad)


@pytest.mark.parametrize("case_id", ["../outside", "..\\outside", "/outside", "", "a\0", "x" * 300, "NUL", "readme"])
def test_an_id_cannot_leave_the_folder(store, tmp_path, case_id):
    (outside := tmp_path / "outside.md").write_text(BY_HAND)
    assert store.save(MAIL.model_copy(update={"id": case_id})).id.startswith("invoices-are-sent-twice-")
    for action in (store.get, store.verify, store.delete):
        with pytest.raises(BadInput, match="not a case id"):
            action(case_id)
    assert outside.read_text() == BY_HAND


WRITER = """
import pathlib, sys
from signoff.tools.cases.store import Case
from signoff.tools.cases.store import CaseStore
store = CaseStore(pathlib.Path(sys.argv[1]))
sys.stdin.read()
for n in range(15):
    store.save(Case(title="Shared", evidence=[f"{sys.argv[2]}{n}"]))
"""


def test_concurrent_writers_lose_no_update(store):
    commands = [[sys.executable, "-c", WRITER, store.folder, name] for name in "abc"]
    writers = [subprocess.Popen(command, stdin=subprocess.PIPE) for command in commands]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    [case] = store.cases()
    assert len(case.evidence) == 45
