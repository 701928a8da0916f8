"""The inbox, from a real server, in a real browser."""

import asyncio
import re
import shutil
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from signoff.api.client import Client
from tests.support.cli import signoff, until
from tests.support.serving import Server, team_file

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inbox")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SIGNOFF_DB", "SIGNOFF_MODEL", "SIGNOFF_NOTIFY", "SIGNOFF_INBOX_TOKEN"):
            patch.delenv(name, raising=False)
        patch.setenv("SIGNOFF_HOME", str(folder))
        patch.setenv("SIGNOFF_ENCODER", "off")
        with Server("--public-url", "https://box.example") as server:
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
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(site, browser):
    with browser.new_page() as page:
        faults, requests = [], []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(site.link)
        yield page
        assert not faults
        assert all(url.startswith(site.url) for url in requests)


def button(page, name):
    return page.get_by_role("button", name=name)


def test_a_new_run_appears_and_is_approved_by_keyboard_alone(page, research, tmp_path):
    assert "token" not in page.url
    id = research()
    expect(page.locator(f"#run-{id}")).to_contain_text("approval")
    page.keyboard.press("/")
    page.keyboard.type(id)
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("mark").first).to_contain_text("Refunds are paid within 30 days.")
    page.wait_for_load_state()
    page.keyboard.press("a")
    expect(button(page, "Approve")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#head .badge")).to_have_text("done")
    assert "within 30 days" in (tmp_path / "out.md").read_text()
    page.keyboard.press("2")
    expect(page.locator(".task.verified")).to_have_count(2)
    expect(page.locator("#log")).to_contain_text("verdict: approved")
    other = research()
    expect(page.locator("#next")).to_contain_text("Next waiting")
    page.keyboard.press("n")
    expect(page).to_have_url(re.compile(other))


def test_an_edit_on_a_phone_is_reviewed_and_then_written(page, site, research, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    id = research()
    for path in ("/", f"/runs/{id}/work", f"/runs/{id}"):
        page.goto(site.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(button(page, "Approve")).to_be_in_viewport()
    button(page, "Edit").click()
    assert page.get_by_label("The content").input_value() == site.client.get(id).pending[0].content
    page.get_by_label("The content").fill("# Ours\n\nPaid in a month. 退款\n")
    button(page, "Save and review").click()
    expect(page.locator(".prose h1")).to_have_text("Ours")
    assert not (tmp_path / "out.md").exists()
    page.wait_for_load_state()
    button(page, "Approve").click()
    expect(page.locator("#head .badge")).to_have_text("done")
    assert (tmp_path / "out.md").read_text("utf-8") == "# Ours\n\nPaid in a month. 退款\n"


def test_content_stays_text_and_is_never_swapped_under_the_reader(page, site, research, tmp_path):
    id = research(f"Refunds are paid {MARKUP} within 30 days.", f"When are refunds paid? {MARKUP}")
    for path in ("/", f"/runs/{id}/work", f"/runs/{id}"):
        page.goto(site.url + path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img, main script")).to_have_count(0)
    elsewhere(site.client.decide(id, "edited", f"Other words \u202e ![a](/a.png) {MARKUP}"))
    elsewhere(site.client.drive(id))
    expect(page.locator("#changed")).to_be_visible()
    expect(button(page, "Approve")).to_be_disabled()
    expect(page.locator(".item")).not_to_contain_text("Other words")
    page.get_by_role("link", name="Show what waits now").click()
    expect(page.locator(".prose")).to_have_text(f"Other words \\u202e ![a](/a.png) {MARKUP}")
    page.wait_for_load_state()
    button(page, "Reject…").click()
    page.get_by_label("The reason").fill("Not ours")
    button(page, "Reject and end the run").click()
    expect(page.locator("#head .badge")).to_have_text("rejected")
    assert site.client.ledger.pauses.all(id)[-1].text == "Not ours"
    assert not (tmp_path / "out.md").exists()


def test_a_question_is_answered_while_the_graph_shows_a_sibling_at_work(page, site, start, tmp_path):
    tasks = {"first": {"agent": "asks"}, "slow": {"agent": "waits", "needs": ["first"]}}
    id = start("team", file=team_file(tmp_path, tasks))
    page.goto(f"{site.url}/runs/{id}")
    page.get_by_label("Your answer").fill("Teal")
    page.keyboard.press("Control+Enter")
    page.get_by_role("link", name="See the work").click()
    expect(page.locator(".task.running")).to_contain_text("slow")
    expect(page.locator("path.edge")).to_have_count(1)
    (tmp_path / "go").touch()
    expect(page.locator(".task.verified")).to_have_count(2)
    assert until(lambda: site.client.get(id).result)["outputs"]["first"] == "Teal"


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
    assert 'value="resume"' in site.request("GET", f"/runs/{id}").text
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


def test_the_browser_keeps_the_token_for_this_port_alone(site, page, browser):
    page.goto(site.url)
    expect(page.locator("nav.top")).to_be_visible()
    assert not page.context.cookies()
    with browser.new_page() as stranger:
        stranger.goto(f"{site.url}/?token=wrong")
        expect(stranger.locator("body")).to_have_text("This needs a token. Open the link that signoff serve printed.")
        expect(stranger.locator("#locked")).to_be_visible()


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
