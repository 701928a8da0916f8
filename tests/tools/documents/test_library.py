import asyncio
import hashlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from PIL import Image

from signoff.tools.documents import library, worker
from signoff.tools.documents.library import Library, expand
from tests.support.documents import pdf, site

FAULTS = """
import os, sys, time
if "-P" in sys.orig_argv:
    from signoff.tools.documents import parse
    real = parse._read_plain
    def read(data, name):
        with open(name + ".pid", "a") as file:
            file.write(str(os.getpid()))
        if data == b"crash":
            os._exit(11)
        if data == b"hang":
            time.sleep(100)
        print("chatter", flush=True)
        return real(data, name)
    parse._read_plain = read
"""


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes text files, for parsers that crash or hang on those words and leave their process id beside each file."""
    (tmp_path / "faults").mkdir()
    (tmp_path / "faults" / "sitecustomize.py").write_text(FAULTS)
    monkeypatch.syspath_prepend(tmp_path / "faults")

    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.txt").write_text(text)
        return [str(tmp_path / f"{name}.txt") for name in texts]

    return write


def add(home, locations, trusted=True):
    return asyncio.run(Library(home).add(locations, trusted=trusted))


def parser_of(location):
    file = Path(f"{location}.pid")
    while not (file.exists() and file.read_text()):
        time.sleep(0.02)
    return psutil.Process(int(file.read_text()))


def test_content_is_parsed_once_and_outlives_its_file(home, files, tmp_path):
    first, copy = add(home, files(a="Same words.", b="Same words."))
    (renamed,) = add(home, files(c="Same words."))
    assert first.document == copy.document == renamed.document
    assert len(list(tmp_path.glob("*.pid"))) == 1
    (changed,) = add(home, files(a="Other words."))
    assert [Library(home).get(s.document).pages[0].text for s in (first, changed)] == ["Same words.", "Other words."]


def test_a_crash_costs_only_its_file_and_is_tried_again_next_time(home, files, monkeypatch):
    monkeypatch.setattr(library, "PROCESSES", 1)
    bad, good, absent = add(home, [*files(bad="crash", good="Fine."), str(home / "absent.txt")])
    assert "bad.txt crashed the parser" in bad.problem and "No such file" in absent.problem
    assert good.document and not good.problem
    Path(f"{bad.location}.pid").unlink()
    assert add(home, [bad.location])[0].problem and Path(f"{bad.location}.pid").exists()


def test_a_hang_costs_only_its_file(home, files, monkeypatch):
    monkeypatch.setattr(worker, "TIME_LIMIT", 5)
    slow, good = add(home, files(slow="hang", good="Fine."))
    assert "slow.txt was still being parsed after 5 s" in slow.problem and good.document


def test_cancelling_ends_the_parser(home, files):
    (slow,) = files(slow="hang")

    async def cancel():
        adding = asyncio.create_task(Library(home).add([slow], trusted=True))
        parser = await asyncio.to_thread(parser_of, slow)
        adding.cancel()
        await asyncio.wait([adding])
        return parser

    assert not asyncio.run(cancel()).is_running()


def test_a_script_with_no_main_guard_runs_once_and_takes_its_parsers_with_it(home, files, tmp_path):
    (slow,) = files(slow="hang")
    (tmp_path / "script.py").write_text(
        "import asyncio, pathlib\nfrom signoff.tools.documents.library import Library\nprint('ran', flush=True)\n"
        f"asyncio.run(Library(pathlib.Path({str(home)!r})).add([{slow!r}], trusted=True))"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "faults")}
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, env=environment) as script:
        parser = parser_of(slow)
        script.kill()
        assert script.stdout.read().split() == [b"ran"]
    psutil.wait_procs([parser], timeout=3)
    assert not parser.is_running() or parser.status() == psutil.STATUS_ZOMBIE


def test_urls_take_their_format_from_the_server_then_from_the_path(home):
    pages = {
        "/page": "<p>Hello</p>",
        "/get": (200, {"Content-Type": "application/octet-stream"}, pdf("Hello")),
        "/a.md": (200, {"Content-Type": "text/plain"}, "# Hello"),
    }
    with site(pages) as server:
        *read, gone = add(home, [server.url + path for path in [*pages, "/gone"]])
    assert [Library(home).get(source.document).format for source in read] == ["html", "pdf", "markdown"]
    assert "404" in gone.problem


def test_a_folder_gives_its_documents_without_hidden_and_lock_files(tmp_path):
    for name in ["b.PDF", "deep/a.md", "old.doc", "logo.png", "~$b.docx", ".git/c.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    Image.new("1", (200, 80)).save(tmp_path / "logo.png")
    Image.new("1", (800, 600)).save(tmp_path / "scan.png")
    assert expand(str(tmp_path)) == [str(tmp_path / name) for name in ["b.PDF", "deep/a.md", "old.doc", "scan.png"]]


def test_a_download_keeps_cookies_across_redirects_and_takes_the_headers_charset(home):
    def terms(request):
        if request.headers["cookie"] != "seen=1":
            return 302, {"Location": "/consent"}, ""
        return 200, {"Content-Type": "text/html; charset=ISO-8859-7"}, "<meta charset=big5>5 €λ".encode("iso8859-7")

    with site({"/terms": terms, "/consent": (302, {"Location": "/terms", "Set-Cookie": "seen=1"}, "")}) as server:
        (source,) = add(home, [f"{server.url}/terms"])
    assert Library(home).get(source.document).text == "5 €λ"


def test_text_stored_by_an_earlier_reader_still_opens_but_is_not_reused(home, files):
    (location,) = files(a="New words.")
    old = hashlib.sha256(b"3 text New words.").hexdigest()
    home.mkdir(parents=True, exist_ok=True)
    (home / f"{old}.json").write_text(json.dumps({"id": old, "format": "text", "pages": [{"text": "Old words."}]}))
    (source,) = add(home, [location])
    assert [Library(home).get(id).text for id in (old, source.document)] == ["Old words.", "New words."]
