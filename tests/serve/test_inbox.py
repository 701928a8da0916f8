"""The inbox, from a real server, in a real browser."""

import asyncio
import json
import re
import shutil
import socket
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import openpyxl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from signoff.api.client import Client
from signoff.chat.context import Front
from signoff.chat.thread import Chat
from tests.support.changes import Project
from tests.support.cli import signoff, until
from tests.support.documents import pdf
from tests.support.documents import site as serving
from tests.support.serving import Server, team_file

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
PHONE, DESKTOP = {"width": 360, "height": 700}, {"width": 1280, "height": 800}
CHANGED = "This changed since you opened it"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inbox")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SIGNOFF_DB", "SIGNOFF_MODEL", "SIGNOFF_NOTIFY", "SIGNOFF_INBOX_TOKEN"):
            patch.delenv(name, raising=False)
        patch.setenv("SIGNOFF_HOME", str(folder))
        patch.setenv("SIGNOFF_ENCODER", "off")
        inputs = {"colour": {"choices": ["red", "teal"]}, "copies": 2, "dataset": "all"}
        team = team_file(folder, {"a": {"agent": "echoes", "inputs": {"n": "{{ inputs.copies }}"}}}, inputs=inputs)
        with Server("--public-url", "https://box.example", "--team", team) as server:
            server.client = Client(folder)
            yield server


@pytest.fixture
def start(site):
    def start(kind, **fields):
        async def run():
            await site.client.drive(id := await site.client.create(kind, fields))
            return id

        return elsewhere(run())

    return start


def elsewhere(work):
    """Playwright has this thread's event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()


@pytest.fixture
def research(start, tmp_path):
    def research(text="Refunds are paid within 30 days.", question="When are refunds paid?"):
        (tmp_path / "terms.txt").write_text(f"Welcome to the shop.\n\n{text}\n\nWe ship on Mondays.\n")
        return start("research", question=question, sources=[str(tmp_path / "terms.txt")], out=str(tmp_path / "out.md"))

    return research


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-software-rasterizer"]
        )


@pytest.fixture(scope="module")
def tab(browser):
    """One for all the tests, since a new window costs seconds."""
    tab = browser.new_page(reduced_motion="reduce")
    tab.faults, tab.requested = [], []
    tab.set_default_timeout(60_000)
    tab.on("pageerror", tab.faults.append)
    tab.on("console", lambda message: "Content Security" in message.text and tab.faults.append(message.text))
    tab.on("request", lambda request: tab.requested.append(request.url))
    tab.on("dialog", lambda dialog: dialog.accept())
    return tab


@pytest.fixture
def page(site, tab):
    tab.faults.clear()
    tab.set_viewport_size(DESKTOP)
    visit(tab, site.link)
    yield tab
    tab.unroute_all()
    tab.evaluate("localStorage.clear()")
    assert not tab.faults
    assert all(url.startswith((site.url, "data:")) for url in tab.requested)


def visit(page, url):
    page.goto(url)
    ready(page)


def ready(page):
    page.wait_for_selector("body[data-ready]")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def status(page):
    return page.locator("#head .badge")


def audit(page, *sizes):
    """axe finds nothing at those sizes, a phone's in the dark. Nothing scrolls sideways on a phone."""
    first = page.viewport_size
    page.evaluate(Axe().axe_script)
    for size in sizes:
        page.set_viewport_size(size)
        page.emulate_media(color_scheme="dark" if size is PHONE else "light")
        found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false}).then((r) => r.violations)")
        assert not [(size, each["id"], [node["html"][:200] for node in each["nodes"]]) for each in found]
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.set_viewport_size(first)


def test_from_files_to_a_workbook_with_a_second_persons_approval(page, site, tmp_path):
    visit(page, f"{site.url}/people")
    page.get_by_label("Name").fill("Legal")
    press(page, "Enter")
    expect(page.locator("#people")).to_contain_text("Legal")
    link = page.get_by_label("Their link").input_value().replace("https://box.example", site.url)
    audit(page, DESKTOP)

    (folder := tmp_path / "deals").mkdir()
    (folder / "Acme.pdf").write_bytes(pdf("The terms of Acme.", "Refunds are paid within 30 days."))
    (folder / "Bolt.txt").write_text("Refunds are paid within 14 days.\n\nParcels leave on Fridays. Boxes are brown.\n")
    (folder / ".DS_Store").write_text("x")
    visit(page, f"{site.url}/new/research")
    devtools, target = page.context.new_cdp_session(page), page.locator(".drop").first.bounding_box()
    for step in ("dragEnter", "dragOver", "drop"):
        dragged = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
        devtools.send(
            "Input.dispatchDragEvent", {"type": step, "x": target["x"] + 9, "y": target["y"] + 9, "data": dragged}
        )
    button(page, "One subject for each item in it").click()
    expect(page.locator(".files li")).to_have_count(2)
    page.get_by_label("The name of the subject deals/Bolt.txt").fill("Bolt Ltd")
    questions = page.get_by_label("Questions", exact=True)
    paste = """(area, text) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", text);
        area.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
    }"""
    questions.evaluate(paste, 'No\tQuestion\r\n1\t"When are\nrefunds paid?"\r\n')
    expect(questions).to_have_value("When are refunds paid?\n")
    page.get_by_label("A name for this set").fill("Basics")
    press(page, "Enter")
    expect(page.locator("#notice")).to_contain_text("saved")
    questions.fill("")
    visit(page, page.url)
    page.get_by_label("Saved sets").select_option("Basics")
    page.get_by_label("Who may approve").select_option("Only Legal")
    audit(page, PHONE)
    button(page, "Start").click()

    expect(page.locator(".bar")).to_contain_text("Needs someone else's approval")
    ready(page)
    id = page.url.rpartition("/")[2]
    page.locator("#cell-1").click()
    expect(page.locator("#panel figcaption")).to_contain_text("Acme.pdf · page 2")
    expect(page.locator(".paper rect")).to_be_in_viewport()
    audit(page, PHONE, DESKTOP)
    press(page, "y", "Enter")
    expect(page.locator("#cell-1")).to_contain_text("accepted by")
    expect(page.locator("#panel")).to_contain_text("Bolt Ltd")
    button(page, "Correct…").click()
    page.get_by_label("The right answer").fill("Two weeks")
    press(page, "Control+Enter")
    expect(page.locator("#cell-2")).to_contain_text("Two weeks")

    button(page, "Add questions or subjects").click()
    page.get_by_label("Questions", exact=True).fill("Which day is shipping?")
    button(page, "Read them").click()
    expect(page.locator(".grid a")).to_have_count(4)
    expect(status(page)).to_have_text("waiting")
    assert {task.attempts for task in site.client.get(id).tasks if task.agent == "reader"} == {1}
    page.get_by_role("link", name="Unsure or conflict").click()
    expect(page.locator("#cell-1")).to_have_count(0)
    page.get_by_role("link", name="All 4").click()
    page.locator("#cell-4").click()
    expect(page.locator("#cell-title")).to_be_focused()
    page.get_by_label("Search this cell's sources").fill("parcels")
    expect(page.locator("#panel mark")).to_have_text("Parcels leave on Fridays.")
    button(page, "Use this passage as the evidence").click()
    expect(page.locator("#cell-4")).to_contain_text("corrected by")
    page.locator("[data-source]").evaluate(
        "(text) => getSelection().setBaseAndExtent(text.lastChild, 0, text.lastChild, text.lastChild.length)"
    )
    button(page, "Use the selected words").click()
    expect(page.locator("#panel mark")).to_have_text("Boxes are brown.")

    page.set_viewport_size(PHONE)
    visit(page, link.replace("/?", f"/runs/{id}?"))
    page.get_by_label("A note for the record").fill("Checked both")
    button(page, "Approve").click()
    expect(page.locator("#outcome")).to_contain_text(re.compile("Approved by Legal.*Checked both"))
    with page.expect_download() as download:
        button(page, "Download as Excel").click()
    download.value.save_as(book := tmp_path / download.value.suggested_filename)
    cells = str([*openpyxl.load_workbook(book).worksheets[0].values])
    assert all(words in cells for words in ("within 30 days", "Two weeks", "Boxes are brown."))
    button(page, "Download").click()
    with page.expect_popup() as opened:
        button(page, "Open Web page").click()
    expect(opened.value.locator("body")).to_contain_text("Two weeks")
    assert opened.value.evaluate("origin") == "null"
    opened.value.close()
    assert site.request("POST", "/people/revoke", json={"name": "Legal"}).status_code == 200
    page.reload()
    expect(page.locator("#locked")).to_be_visible()


def test_a_new_run_appears_and_is_approved_by_keyboard_alone(page, research, tmp_path):
    assert "token" not in page.url
    id = research()
    expect(page.locator(f"#run-{id}")).to_contain_text("approval")
    audit(page, PHONE)
    press(page, "/")
    page.keyboard.type("zebra")
    expect(page.locator("main")).to_contain_text("No run matches “zebra”.")
    page.get_by_label("Filter runs").fill(id)
    press(page, "Enter")
    expect(page.locator(f"#run-{id}")).to_be_focused()
    press(page, "Enter")
    page.wait_for_url(re.compile("/runs/"))
    ready(page)
    press(page, "j", "Enter")
    expect(page.locator("mark")).to_contain_text("Refunds are paid within 30 days.")
    press(page, "Escape")
    expect(page.locator("#cell-1")).to_be_focused()
    press(page, "a")
    expect(button(page, "Approve")).to_be_focused()
    press(page, "Enter")
    expect(status(page)).to_have_text("done")
    assert "within 30 days" in (tmp_path / "out.md").read_text()
    press(page, "3")
    expect(page.locator(".task.verified")).to_have_count(2)
    expect(page.locator("#log")).to_contain_text("verdict: approved")
    audit(page, DESKTOP)
    other = research()
    expect(page.locator("#next a")).to_have_attribute("href", f"/runs/{other}")
    press(page, "n")
    expect(page).to_have_url(re.compile(other))


def test_an_edit_is_never_lost_and_a_decision_is_confirmed_in_view(page, site, research, tmp_path):
    page.set_viewport_size(PHONE)
    id, text = research(), "# Ours\n\n" + "Paid in a month. 退款\n\n" * 80
    visit(page, f"{site.url}/runs/{id}?view=report")
    expect(button(page, "Approve")).to_be_in_viewport()
    button(page, "Edit").click()
    assert page.get_by_label("The content").input_value() == site.client.get(id).pending[0].content
    page.get_by_label("The content").fill(text)
    press(page, "Escape")
    for tab in ("report", "grid"):
        if tab == "grid":
            visit(page, f"{site.url}/runs/{id}")
        button(page, "Approve").click()
        expect(page.locator(".bar")).to_contain_text("is not saved", use_inner_text=True)
    button(page, "Go back to it").click()
    expect(page.get_by_label("The content")).to_have_value(text)
    audit(page, PHONE)
    button(page, "Save and review").click()
    expect(page.locator(".prose h1")).to_have_text("Ours")
    assert not (tmp_path / "out.md").exists()
    page.locator(".prose p").last.scroll_into_view_if_needed()
    button(page, "Approve").click()
    expect(page.locator("#outcome > .decision")).to_be_in_viewport()
    expect(status(page)).to_have_text("done")
    assert (tmp_path / "out.md").read_text("utf-8") == text


def test_content_stays_text_and_is_never_swapped_under_the_reader(page, site, research, tmp_path):
    id = research(f"Refunds are paid {MARKUP} within 30 days.", f"When are refunds paid? {MARKUP}")
    for path in ("/", f"/runs/{id}/work", f"/runs/{id}?cell=1", f"/runs/{id}?view=report"):
        visit(page, site.url + path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img, main script")).to_have_count(0)

    def edit_elsewhere(text):
        elsewhere(site.client.decide(id, "edited", text))
        elsewhere(site.client.drive(id))

    edit_elsewhere(f"Other words \u202e ![a](/a.png) {MARKUP}")
    expect(page.locator("#changed")).to_be_visible()
    expect(button(page, "Approve")).to_be_disabled()
    expect(page.locator("main")).not_to_contain_text("Other words")
    button(page, "Show what waits now").click()
    expect(page.locator(".prose")).to_have_text(f"Other words \\u202e ![a](/a.png) {MARKUP}")

    page.route("**/runs/*view=report", lambda route: route.abort())  # as in a tab that sleeps
    expect(page.locator("#offline")).to_be_visible()
    edit_elsewhere("Third words")
    page.route("**/decide", lambda route: (page.unroute("**/runs/*view=report"), route.continue_()))
    button(page, "Approve").click()
    expect(page.locator("#notice")).to_contain_text(CHANGED)
    expect(page.locator(".prose")).to_have_text("Third words")
    button(page, "Reject…").click()
    page.get_by_label("The reason").fill("Not ours")
    button(page, "Reject and end the run").click()
    expect(status(page)).to_have_text("rejected")
    expect(page.locator("#outcome")).to_contain_text("Not ours")
    assert not (tmp_path / "out.md").exists()


def test_answering_one_question_keeps_the_others_text(page, site, start, tmp_path):
    tasks = {"one": {"agent": "asks"}, "two": {"agent": "asks"}, "slow": {"agent": "waits", "needs": ["one", "two"]}}
    id = start("team", file=team_file(tmp_path, tasks, name="long" * 15))
    visit(page, f"{site.url}/runs/{id}")
    answers = [page.locator(".item", has_text=f"· {task} ·").get_by_label("Your answer") for task in ("one", "two")]
    answers[1].fill("Mauve")
    answers[0].fill("Teal")
    audit(page, PHONE)
    press(page, "Control+Enter")
    expect(page.locator(".item")).to_have_count(1)
    expect(answers[1]).to_have_value("Mauve")
    visit(page, page.url)
    button(page, "Answer").click()
    page.get_by_role("link", name="See the work").click()
    expect(page.locator(".task.running")).to_contain_text("slow")
    (tmp_path / "go").touch()
    expect(page.locator(".task.verified")).to_have_count(3)
    outputs = until(lambda: site.client.get(id).result)["outputs"]
    assert (outputs["one"], outputs["two"]) == ("Teal", "Mauve")
    page.set_viewport_size(PHONE)
    visit(page, site.url)
    assert page.locator(f"#run-{id}").evaluate("(row) => row.scrollWidth <= row.clientWidth")


def test_a_team_file_gets_a_form_from_its_inputs(page, site):
    press(page, "c")
    expect(page.locator(".choice.off").first).to_contain_text("--root DIR")
    audit(page, DESKTOP)
    page.get_by_role("link", name="crew").click()
    page.wait_for_url("**/new/crew")
    ready(page)
    page.get_by_label("Colour").select_option("teal")
    page.get_by_label("Copies").fill("many")
    button(page, "Start").click()
    expect(page.locator("form > .error")).to_contain_text("'copies' does not fit")
    page.get_by_label("Copies").fill("7")
    button(page, "Start").click()
    expect(status(page)).to_have_text("done")
    assert site.client.get("last").result["outputs"]["a"][0] == {"n": 7}


def test_a_change_is_reviewed_by_file_commented_on_and_cut_down(page, site, tmp_path):
    project = Project(tmp_path)
    logs = "put('a.txt', 'one\\ntwo\\n'); print(json.dumps(task), file=open(side / 'told', 'a'))"
    fields = project.fields({"a": {"paths": ["a.txt"], "do": logs}, "b": "b.txt"})
    id = elsewhere(site.client.create("change", fields, {"no_sandbox": True}))
    elsewhere(site.client.drive(id))
    visit(page, f"{site.url}/runs/{id}")
    page.locator('[data-path="a.txt"] [data-line="2"] i').last.click()
    page.keyboard.type("Spell it 2")
    button(page, "Approve").click()
    button(page, "Go back to it").click()
    audit(page, DESKTOP)
    press(page, "Control+Enter")
    expect(page.locator("#notes")).to_contain_text(re.compile("nothing changed", re.IGNORECASE))
    assert "Spell it 2" in json.dumps(json.loads(Path(tmp_path, "told").read_text().splitlines()[-1]))
    assert sorted((tmp_path / "worked").read_text().split()) == ["a", "a", "b"]
    button(page, "Drop b").click()
    expect(page.locator(".file")).to_have_count(1)
    button(page, "Approve").click()
    expect(status(page)).to_have_text("done")
    for words in ("Approved by", "Tested together", "Spell it 2", "Dropped b", "Branch work"):
        expect(page.locator("#outcome")).to_contain_text(words)
    expect(page.locator("#outcome li code")).to_contain_text("check.py")


def test_a_grid_fills_while_it_is_watched(page, site):
    may_answer = threading.Event()
    with serving({"/terms": lambda request: may_answer.wait(60) and "<p>Refunds are paid within 30 days.</p>"}) as web:
        id = elsewhere(site.client.create("research", {"question": "Refunds?", "sources": [f"{web.url}/terms"]}))
        site.request("POST", f"/runs/{id}/resume")
        visit(page, f"{site.url}/runs/{id}")
        expect(page.locator("#cell-1")).to_have_text("Reading…")
        expect(page.locator("#progress")).to_have_text("0 of 1 cells read")
        may_answer.set()
        expect(page.locator("#cell-1")).to_contain_text("30 days")
        expect(button(page, "Approve")).to_be_visible()


def test_a_chat_starts_a_run_and_goes_on_in_a_terminal(page, site, tmp_path):
    (terms := tmp_path / "our terms.txt").write_text("Refunds are paid within 30 days.")
    page.get_by_role("link", name="Chat").click()
    page.wait_for_url("**/chats")
    ready(page)
    page.get_by_text("Attach documents").click()
    page.get_by_label("Documents: choose files").set_input_files(terms)
    page.get_by_label("Your message").fill("When are refunds paid?")
    press(page, "Enter")
    expect(page.locator("#lines .badge")).to_have_text("waiting")
    expect(page.locator("#turn")).to_have_count(0)
    assert "30 days" in site.client.get("last").result["cells"][0]["answer"]
    ready(page)
    page.get_by_label("Your message").fill(f"/research Why? --source {tmp_path}")
    press(page, "Enter")
    expect(page.locator(".said.error")).to_contain_text("name no paths")
    expect(page.locator("#turn")).to_have_count(0)
    audit(page, PHONE)
    with closing(Chat(site.client, page.url.rpartition("/")[2], {})) as chat:
        assert chat.options.granted is None
        elsewhere(chat.send("/back", Front()))
        expect(page.locator("#lines")).to_contain_text("The supervisor is listening.")
        page.get_by_label("Your message").fill("Hello")
        press(page, "Enter")
        expect(page.locator("#composer > .error")).to_contain_text("open in another terminal")


def test_a_decision_is_bound_to_its_digest(site, research, tmp_path):
    id = research()
    [item] = site.client.get(id).pending
    stale, malformed = [{"digest": "0" * 64}, {"digest": ""}], [{}, {"digest": item.digest, "verdict": "sure"}]
    for wrong in stale + malformed:
        reply = site.request("POST", f"/runs/{id}/decide", json={"verdict": "approved", "id": item.id} | wrong)
        assert (reply.status_code, bool(reply.json()["error"])) == (409 if wrong in stale else 400, True)
    assert site.request("POST", f"/runs/{id}/decide", content=b"\xff{").status_code == 400
    assert site.client.get(id).pending == [item]
    assert site.request("POST", f"/runs/{id}/cancel").status_code == 200
    assert site.client.get(id).status == "cancelled"
    assert "There is no run" in site.request("GET", "/runs/zzzzzzz").text


def test_an_interrupted_run_is_resumed(site, tmp_path):
    id = elsewhere(site.client.create("team", {"file": team_file(tmp_path, {"a": {"agent": "echoes"}})}))
    site.client.ledger.runs.claim(id)
    assert ">Resume<" in site.request("GET", f"/runs/{id}").text
    site.request("POST", f"/runs/{id}/resume")
    until(lambda: site.client.get(id).status == "done")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9"}, 200),
        ({"Host": "box.example", "Origin": "https://box.example"}, 200),
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_the_guard(site, headers, status):
    reply = site.request("GET", "/", headers={name: value or "none" for name, value in headers.items()})
    assert reply.status_code == status
    assert "frame-ancestors 'none'" in reply.headers["content-security-policy"]


def test_a_body_may_come_in_chunks_up_to_the_limit(site):
    for chunks, status in (([b"{", b"}"], 400), ([b" " * 10**6] * 11, 413)):
        assert site.request("POST", "/runs/last/decide", content=iter(chunks)).status_code == status


def test_the_browser_keeps_the_token_for_this_port_alone(site, page):
    page.goto(site.url)
    expect(page.locator("nav.top")).to_be_visible()
    assert not page.context.cookies()
    page.evaluate("localStorage.clear()")
    page.goto(f"{site.url}/?token=wrong")
    expect(page.locator("body")).to_contain_text("This needs a link of your own")
    expect(page.locator("#locked")).to_be_visible()


def test_a_cookie_and_a_callers_token_open_nothing(site):
    with httpx.Client(base_url=site.url) as http:
        assert "set-cookie" not in http.get(site.link).headers
        reply = http.get("/", headers={"Cookie": f"signoff-{site.port}={site.token}"})
        assert reply.status_code == 401 and "Max-Age=0" in reply.headers["set-cookie"]
        assert http.post(f"/runs/last/cancel?token={site.token}").status_code == 401
        assert http.post("/a2a", headers={"Origin": site.url}, json={}).status_code == 401
    token = site.client.home / "tokens" / "a2a"
    assert stat.S_IMODE(token.stat().st_mode) == 0o600
    assert site.request("GET", "/", headers={"Authorization": f"Bearer {token.read_text()}"}).status_code == 401


def test_bad_settings_are_explained(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in signoff("serve", "--port", taken.getsockname()[1], code=2).stderr
    assert "Did you mean 'approve'" in signoff("serve", "--allow", "aprove", code=2).stderr
    monkeypatch.setenv("SIGNOFF_INBOX_TOKEN", "short")
    assert "16 or more" in signoff("serve", "--port", 0, code=2).stderr
