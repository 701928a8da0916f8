"""The real provider client against a scripted loopback server. These test the mechanism, not any model's skill."""

import json
import re
from collections import Counter

import pytest

from signoff.tools import http
from tests.support.cli import signoff, spawn, until
from tests.support.documents import pdf, site
from tests.support.model_server import ModelServer, call, error, hang, malformed, overflow, rate_limit
from tests.support.research import REFUND, act, attempts, research, save, statuses, terms

ROLES = {"You plan": "planner", "You answer": "reader", "You check": "checker", "You write": "writer"}
INVENTED = {"source": "S1", "quote": "Refunds are unlimited.", "claim": "No limit."}


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("signoff.agents.model.turn.BACKOFF", 0)


def role(request):
    return next(name for start, name in ROLES.items() if request.system.startswith(start))


def subject(request):
    return re.match(r"Subject: (.*)", request.prompt)[1]


def honest_reader(request):
    if not (shown := re.search(r"\[(S\d+)[^\[]*?(Customers can ask for a refund within (\d+ days))", request.text)):
        return {"status": "not_found"}
    evidence = [{"source": shown[1], "quote": shown[2], "claim": f"The limit is {shown[3]}."}]
    return {"status": "found", "answer": shown[3], "evidence": evidence}


def checker(request, supports=True, holds=True, contradicting=()):
    numbers = map(int, re.findall(r"^Quote (\d+)", request.prompt, re.MULTILINE))
    judgements = [{"quote": number, "supports": supports, "why": "Another plan."} for number in numbers]
    return {"judgements": judgements, "answer_holds": holds, "contradicting": list(contradicting)}


def team(**overrides):
    """A server on which each role does its job, unless an override answers for it."""
    usual = {
        "reader": honest_reader,
        "checker": checker,
        "writer": lambda request: {"statements": [{"text": "Limits vary.", "evidence": ["E1"]}]},
    }
    return ModelServer(lambda r: overrides.get(role(r), lambda r: None)(r) or usual[role(r)](r))


def using(server, **options):
    return {"model": server.model, "base_url": server.url, **options}


def vendors(folder, names):
    return {name: save(folder, **{f"{name}_md": terms(10 * n)}) for n, name in enumerate(names, 1)}


def test_a_free_question_is_planned_read_checked_and_written_and_a_fourth_vendor_adds_one_cell(tmp_path):
    files = vendors(tmp_path, "ABCD")
    subjects = [{"name": name, "sources": [f"S{n}"]} for n, name in enumerate("ABC", 1)]
    plans = [{"subjects": [{"name": "A", "sources": ["S9"]}], "questions": [REFUND]}]
    plans += [{"subjects": subjects, "questions": [REFUND], "conventions": ["Calendar days"]}]
    with team(planner=lambda request: plans.pop(0)) as server:
        run = research(using(server), question="Who refunds longest?", sources=[files[name][0] for name in "ABC"])
        assert [cell["answer"] for cell in run.result["cells"]] == ["10 days", "20 days", "30 days"]
        assert "Limits vary. *(A.md" in run.result["report"] and server.model in run.result["report"]
        assert Counter(map(role, server.requests)) == {"planner": 2, "reader": 3, "checker": 3, "writer": 1}
        for request in server.requests[2:-1]:
            assert "Calendar days" in request.prompt and len(set(re.findall(r"\d+ days", request.prompt))) == 1
        assert {request.body["model"] for request in server.requests} == {"scripted"}

        server.requests.clear()
        run = act("revise", run.run, {"subjects": {"D": files["D"]}})
        assert list(map(role, server.requests)) == ["reader", "checker", "writer"]
        assert [cell["answer"] for cell in run.result["cells"]] == ["10 days", "20 days", "30 days", "40 days"]


def test_a_planner_that_respells_a_named_subject_does_not_double_it(tmp_path):
    plan = {"subjects": [{"name": "ACME"}], "questions": [REFUND]}
    with team(planner=lambda request: plan) as server:
        run = research(using(server), question="Is it easy to leave?", subjects=vendors(tmp_path, ["Acme"]))
    assert statuses(run) == {"Acme": "found"}


def test_a_reader_uses_its_tools_and_the_runtime_corrects_its_page(tmp_path):
    def reader(request):
        steps = [
            call("search", query="money back") + call("read", source="S1", page=9),
            call("read", source="S1", page=2),
        ]
        evidence = [{"source": "S1", "page": 1, "quote": "Money back  in a fortnight."}]
        return [*steps, {"status": "found", "answer": "14 days", "evidence": evidence}][request.step]

    with team(reader=reader) as server:
        files = save(tmp_path, a_pdf=pdf("Cover", "Money back in\na fortnight."))
        (cell,) = research(using(server), subjects={"A": files}, asks=[REFUND]).result["cells"]
    found, no_page, page = server.requests[2].results
    assert "[S1, page 2]" in found and "pages 1 to 2" in no_page and page.startswith("[S1, page 2 of 2]")
    assert [(e["page"], e["quote"]) for e in cell["evidence"]] == [(2, "Money back in\na fortnight.")]


def test_a_reader_can_read_around_a_row_far_down_a_sheet_and_the_checker_sees_its_columns(tmp_path):
    def reader(request):
        offset = int(re.search(r"\[S1, offset (\d+), columns: Plan \| Limit]", request.prompt)[1])
        answer = {"status": "found", "answer": "9 days", "evidence": [{"source": "S1", "quote": "Refund | 9 days"}]}
        return answer if request.step else call("read", source="S1", offset=offset)

    sheet = "Our offer\nPlan,Limit\n" + "".join(f"Garden {n},{n} seats\n" for n in range(900)) + "Refund,9 days\n"
    with team(reader=reader) as server:
        run = research(using(server), subjects={"A": save(tmp_path, a_csv=sheet)}, asks=[REFUND])
    assert "Refund | 9 days" in server.requests[1].results[0] and "columns: Plan | Limit" in server.requests[2].prompt
    assert "(columns: Plan \\| Limit)" in run.result["report"]


def test_an_invented_quote_is_sent_back_then_dropped_and_only_that_cell_reopens(tmp_path):
    def reader(request):
        honest = honest_reader(request)
        return {
            "Mends": honest if request.step else {**honest, "evidence": [INVENTED]},
            "Pads": {**honest, "evidence": [INVENTED, *honest["evidence"]]},
            "Lies": {"status": "found", "answer": "Refunds are unlimited", "evidence": [INVENTED]},
        }[subject(request)]

    with team(reader=reader) as server:
        run = research(using(server), subjects=vendors(tmp_path, ["Mends", "Pads", "Lies"]), asks=[REFUND], rounds=5)
    assert statuses(run) == {"Mends": "found", "Pads": "found", "Lies": "missing"}
    assert attempts(run) == {"Mends": 1, "Pads": 1, "Lies": 1, "Lies#2": 1}
    assert any('is not in S1: "Refunds are unlimited."' in request.last for request in server.requests)
    assert "unlimited" not in json.dumps(run.result)


def test_the_checker_can_refuse_a_quote_or_an_answer_and_show_what_the_reader_passed_over(tmp_path):
    def judge(request):
        second_round = sum(role(r) == "checker" and subject(r) == "Retried" for r in server.requests) == 2
        verdicts = {
            "Refused": {"supports": False},
            "Retried": {"supports": second_round},
            "Trimmed": {"holds": False},
            "Disputed": {"contradicting": [1, 2]},
        }
        return checker(request, **verdicts[subject(request)])

    subjects = vendors(tmp_path, ["Refused", "Retried", "Trimmed", "Disputed"])
    subjects["Disputed"] += save(tmp_path, faq_txt="Customers can ask for a refund within 7 days.")
    with team(checker=judge) as server:
        run = research(using(server), subjects=subjects, asks=[REFUND])
    assert statuses(run) == {"Refused": "missing", "Retried": "found", "Trimmed": "unsure", "Disputed": "conflict"}
    refused, _, trimmed, disputed = run.result["cells"]
    assert (refused["answer"], refused["evidence"], trimmed["answer"]) == (None, [], "The limit is 30 days.")
    assert {evidence["source"] for evidence in disputed["evidence"]} == set(subjects["Disputed"])
    assert any("left this open: The checker refused a quote. Another plan." in r.prompt for r in server.requests)


def test_a_refused_answer_goes_back_to_its_reader_and_is_never_found(tmp_path):
    def reader(request):
        honest, name = honest_reader(request), subject(request)
        wrong = {**honest, "answer": "65 days", "evidence": [{**honest["evidence"][0], "claim": "It is 65 days."}]}
        reworded = {**honest, "evidence": [{"source": "S1", "quote": "Customers may request a refund within 30 days"}]}
        return {
            "Stubborn": wrong,
            "Learns": honest if 'was refused: "65 days"' in request.prompt else wrong,
            "Rewords": honest if "nearest passage is:\n[S1" in request.last else reworded,
        }[name]

    with team(reader=reader) as server:
        run = research(using(server), subjects=vendors(tmp_path, ["Stubborn", "Learns", "Rewords"]), asks=[REFUND])
    assert statuses(run) == {"Stubborn": "unsure", "Learns": "found", "Rewords": "found"}
    assert attempts(run) == {"Stubborn": 1, "Stubborn#2": 1, "Learns": 1, "Learns#2": 1, "Rewords": 1}
    assert "65 days" not in json.dumps(run.result) and "10 days" not in server.requests[-1].prompt


def test_a_worked_figure_shows_its_formula_and_pages_and_a_made_up_one_leaves_the_summary(tmp_path):
    def reader(request):
        evidence = [{"source": "S1", "quote": words} for words in ("Net income 3,033", "Total assets 45,000")]
        answer = {"status": "found", "answer": "6.7%", "formulas": ["3033 / 45000 * 100"], "evidence": evidence}
        return answer if request.step else call("calculate", formula="3033 / 45000 * 100")

    statements = [{"text": f"The return is {ratio}.", "evidence": ["E1"]} for ratio in ("6.7%", "9.9%")]
    files = save(
        tmp_path,
        a_pdf=pdf("Net income 3,033", "In millions\n" + "Some other line of text\n" * 20 + "Total assets 45,000"),
    )
    with team(reader=reader, writer=lambda request: {"statements": statements}) as server:
        run = research(using(server), subjects={"A": files}, asks=["What is the return on assets?"])
        assert server.requests[1].results == ["6.74"] and "Formula: 3033" in server.requests[2].prompt
        assert "<top_of_page>In millions" in server.requests[2].prompt
        assert "a.pdf; page 1" in server.requests[-1].prompt and "9.9%" not in run.result["report"]
        assert run.result["report"].count("= 6.74, with 3,033 from a.pdf, p. 1; 45,000 from a.pdf, p. 2") == 2
        run = act("correct", run.run, [{"answer": "9.9%"}])
        assert "6.7" not in run.result["report"]
        assert "The return is 9.9%. *(corrected by" in act("revise", run.run, {}).result["report"]


def test_the_writer_cites_only_verified_evidence_and_hears_why_a_report_came_back(tmp_path):
    statements = [
        {"text": "A gives ten days.", "evidence": ["E1"]},
        {"text": "Experts agree.", "evidence": ["E7"]},
        {"text": "Everyone knows.", "evidence": []},
        {"text": "See https://made-up.test/paper", "evidence": ["E1"]},
    ]
    with team(writer=lambda request: {"statements": statements}) as server:
        run = research(using(server), subjects=vendors(tmp_path, "A"), asks=[REFUND])
        assert [statement["text"] for statement in run.result["summary"]] == ["A gives ten days."]
        server.requests.clear()
        assert act("decide", run.run, "redo", "Use working days").status == "waiting"
    assert [role(r) for r in server.requests if "Use working days" in r.prompt and not r.step] == ["reader", "writer"]


def test_empty_retrieval_gives_no_prose_and_a_failed_plan_falls_back_to_the_question(tmp_path):
    with team(planner=lambda request: "I cannot.") as server:
        run = research(using(server), question=REFUND, sources=save(tmp_path, a_txt="We have a garden."))
    assert (statuses(run), run.result["summary"]) == ({"All sources": "not_found"}, [])
    assert "writer" not in map(role, server.requests) and "with no plan" in run.pending[0].notes[0]


def test_provider_faults_cost_only_their_cells(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNOFF_MODEL_TIMEOUT", "3")
    once = {"Limited": [rate_limit(1)], "Broken": [error(500)], "Garbled": [malformed()], "Slow": [hang()]}
    once |= {"Chatty": ["Thirty, I guess."]}
    always = {"Down": error(500), "Full": overflow()}

    def reader(request):
        return once[name].pop() if once.get(name := subject(request)) else always.get(name)

    with team(reader=reader, writer=lambda request: error(400)) as server:
        run = research(using(server), subjects=vendors(tmp_path, [*once, *always]), asks=[REFUND])
    assert statuses(run) == dict.fromkeys(once, "found") | dict.fromkeys(always, "missing")
    assert "There is no summary" in run.pending[0].notes[0]
    assert act("decide", run.run, "approved").status == "partial"


def test_a_tight_budget_finishes_some_cells_and_a_raised_one_does_the_rest(tmp_path):
    with team() as server:
        run = research(using(server, max_calls=7), subjects=vendors(tmp_path, "ABCDEFGH"), asks=[REFUND])
        done = [name for name, status in statuses(run).items() if status == "found"]
        assert len(server.requests) <= 7 and len(done) >= 2 and run.result["summary"]
        assert set(statuses(run).values()) == {"found", "missing"}
        run = act("revise", run.run, {}, {"max_calls": 40})
    assert set(statuses(run).values()) == {"found"} and all(attempts(run)[name] == 1 for name in done)


def test_the_web_is_quoted_from_fetched_pages_and_never_from_private_ones(monkeypatch):
    async def resolve(host):
        return {"public.test": ["127.0.0.1"], "inside.test": ["inner address"]}[host]

    monkeypatch.setattr(http, "resolve", resolve)
    monkeypatch.setattr(http, "is_public", lambda address: address == "127.0.0.1")

    def reader(request):
        fetches = call("fetch", url=url.replace("public", "inside")) + call("fetch", url=url)
        steps = [call("web_search", query=subject(request)), fetches if subject(request) == "Acme" else None]
        return steps[request.step] if request.step < 2 else None

    def results(request):
        return json.dumps({"results": [{"url": url, "title": "Terms"}]}) if "Acme" in request.path else (500, {}, "")

    pages = {"/search": results, "/terms": "<p>Customers can ask for a refund within 21 days."}
    with site(pages) as web, team(reader=reader) as server:
        url = f"http://public.test:{web.server_port}/terms"
        monkeypatch.setenv("SIGNOFF_SEARXNG_URL", web.url)
        run = research(using(server), subjects={"Acme": [], "Bolt": []}, asks=[REFUND], web=True)
    assert statuses(run) == {"Acme": "found", "Bolt": "missing"}
    assert run.result["cells"][0]["evidence"][0]["source"] == url and "private address" in run.result["report"]
    assert [request.path for request in web.requests].count("/terms") == 1


def test_after_a_kill_no_finished_reading_is_paid_for_again(tmp_path):
    stalls = [hang()]
    with team(checker=lambda request: subject(request) == "B" and stalls and stalls.pop()) as server:
        flags = [f"--subject={name}={file}" for name, (file,) in vendors(tmp_path, "AB").items()]
        with spawn("research", *flags, "--ask", REFUND, "--concurrency=1", "--max-calls=20", *server.flags) as driver:
            until(lambda: not stalls)
            driver.kill()
        run = signoff("resume", "last", "--json", code=3).json
    assert [cell["answer"] for cell in run["result"]["cells"]] == ["10 days", "20 days"]
    assert Counter(map(role, server.requests)) == {"reader": 2, "checker": 3, "writer": 1}
    assert run["budget"]["calls"]["used"] == 6


def test_a_model_that_only_writes_prose_leaves_a_short_reason_and_none_of_its_words(tmp_path):
    with ModelServer(lambda request: "It is 99 days.") as server:
        run = research(using(server), subjects=vendors(tmp_path, "A"), asks=[REFUND], rounds=1)
    assert run.gaps[0].endswith("Prose is not an answer.") and "99 days" not in run.result["report"]
