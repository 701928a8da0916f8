import gzip
import json
import subprocess
import sys
from itertools import zip_longest

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signoff.state.errors import BadInput
from signoff.tools.logs import excerpts
from signoff.tools.stacktraces import Frame, locate, parse, read_log

PYTHON = """\
Traceback (most recent call last):
  File "/app/shop/prices.py", line 7, in rate
    return RATES[code]
           ~~~~~^^^^^^
KeyError: 'XAU'

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "/app/main.py", line 3, in <module>
    total()
  File "/app/shop/cart.py", line 20, in total
    raise NoPrice(code) from error
shop.errors.NoPrice: no price for gold
"""
JAVA = """\
Exception in thread "main" java.lang.IllegalStateException: checkout failed
\tat com.shop.Cart.total(Cart.java:20) ~[shop.jar:1.0]
\tat java.base/java.lang.Thread.run(Thread.java:833)
\tSuppressed: java.io.IOException: close failed
\t\tat com.shop.Till.close(Till.java:9)
Caused by: java.lang.NullPointerException: rate is null
\tat com.shop.Prices$Table.rate(Prices.java:7)
\t... 2 more
"""
NODE = """\
Error: checkout failed
    at Cart.total (/app/src/cart.js:20:11)
    at async file:///app/src/main.mjs:3:1 {
  [cause]: TypeError: Cannot read properties of undefined (reading 'rate')
      at new Price (/app/src/prices.js:7:15)
      at Array.map (<anonymous>)
      at process.processTicksAndRejections (node:internal/process/task_queues:95:5)
}
"""
GO = """\
panic: runtime error: index out of range [3] with length 3

goroutine 1 [running]:
example.com/shop/prices.(*Table).Rate(0xc000010000, {0x4b, 0x3})
\t/build/prices/table.go:7 +0x1d
main.main()
\t/build/main.go:3 +0x25

goroutine 6 [sleep]:
main.tick()
\t/build/tick.go:9 +0x11
"""
SAMPLES = {"python": PYTHON, "java": JAVA, "node": NODE, "go": GO}
EXPECTED = {
    "python": ("shop.errors.NoPrice", 2, "KeyError", Frame("/app/shop/prices.py", 7, "rate")),
    "java": (
        "java.lang.IllegalStateException",
        2,
        "java.lang.NullPointerException",
        Frame("com/shop/Prices.java", 7, "Prices$Table.rate"),
    ),
    "node": ("Error", 2, "TypeError", Frame("/app/src/prices.js", 7, "new Price")),
    "go": ("panic", 2, "panic", Frame("/build/prices/table.go", 7, "prices.(*Table).Rate")),
}
NOISE = "2025-03-01 10:00:00 INFO served at 10:00:00 by main.go:12: look at this (twice)\n"


def outline(trace):
    return trace.error, len(trace.frames), trace.root.error, trace.root.frames[0]


def each_line(template):
    return lambda text: "".join(template.format(n=n * 7, line=line) + "\n" for n, line in enumerate(text.splitlines()))


WRAPPERS = {
    "plain": lambda text: text,
    "pasted": lambda text: text.replace(" ", "\xa0"),
    "logger": lambda text: f"2025-03-01 10:00:01 ERROR [main] request failed\n{text}",
    "compose": each_line("web-1  | 2025-03-01T10:00:01.{n}Z {line}"),
    "kubernetes": each_line("2025-03-01T10:00:01.{n}Z stderr F {line}"),
    "journal": each_line("Mar 01 10:00:{n:02} box shop[412]: {line}"),
    "colour": each_line("\x1b[36mweb |\x1b[0m \x1b[31m{line}\x1b[0m"),
    "docker json": lambda text: "".join(json.dumps({"log": line}) + "\n" for line in text.splitlines(True)),
    "json field": lambda text: json.dumps({"msg": "failed", "error": {"stack": text}}) + "\n",
    "json in json": lambda text: json.dumps({"log": json.dumps({"stack": text}) + "\n"}) + "\n",
    "syslog": lambda text: "box shop: " + text.replace("\n", "#012").replace("\t", "#011") + "\n",
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("language", SAMPLES)
def test_finds_and_counts_a_trace_however_it_was_logged(tmp_path, language, wrapper):
    log = tmp_path / "app.log"
    log.write_text((NOISE * 100 + WRAPPERS[wrapper](SAMPLES[language])) * 3 + NOISE)
    [trace] = read_log(log)
    assert (trace.language, trace.count) == (language, 3)
    assert outline(trace) == EXPECTED[language]


def test_separates_interleaved_containers():
    texts = [PYTHON, JAVA, NODE, GO, PYTHON.replace("KeyError", "OSError")]
    columns = [[f"web-{n} | {line}" for line in text.splitlines()] for n, text in enumerate(texts)]
    traces = parse("\n".join(line for row in zip_longest(*columns) for line in row if line))
    assert [outline(trace) for trace in traces[:4]] == list(EXPECTED.values())
    assert traces[4].root.error == "OSError"


@pytest.mark.parametrize("language", ["python", "java", "node"])
def test_reads_past_other_threads_lines(language):
    [trace] = parse(SAMPLES[language].replace("\n", "\nINFO: 10.0.0.1 GET /health\n"))
    assert outline(trace) == EXPECTED[language]


def test_repeats_group_whatever_their_message_and_secrets_are_hidden():
    secret = JAVA.replace("checkout failed", "cannot reach mysql://shop:hunter2@db")
    java, python = parse(PYTHON + secret + JAVA)
    assert (java.count, python.count) == (2, 1)
    assert java.message == "cannot reach mysql://shop:[REDACTED]@db"
    assert "hunter2" not in repr(java)
    assert python.text == PYTHON.strip()


@pytest.mark.parametrize("style", ["long", "short", "native"])
def test_reads_a_real_pytest_report(tmp_path, style):
    (tmp_path / "test_it.py").write_text("def half(n):\n    return n / 0\n\ndef test_half():\n    assert half(2)\n")
    command = [sys.executable, "-m", "pytest", f"--tb={style}", "--color=yes", "--disable-plugin-autoload"]
    [trace] = parse(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout)
    assert (trace.error, trace.message) == ("ZeroDivisionError", "division by zero")
    assert [(frame.function, frame.line) for frame in trace.frames[:2]] == [("half", 2), ("test_half", 5)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gbk"])
def test_reads_a_log_however_it_was_saved(tmp_path, encoding):
    message = "库存不足"
    log = tmp_path / "app.log"
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    log.write_text(mark + NOISE * 20_000 + PYTHON.replace("no price for gold", message), encoding, newline="\r\n")
    [trace] = read_log(log)
    assert (trace.message, outline(trace)) == (message, EXPECTED["python"])


def test_reads_a_compressed_log_with_stray_bytes(tmp_path):
    log = tmp_path / "app.log.gz"
    log.write_bytes(gzip.compress(b"start\n" + b"\0" * 5000 + b"\xff\xfe\x81 cut\n" + JAVA.encode()))
    assert [outline(trace) for trace in read_log(log)] == [EXPECTED["java"]]


def test_a_trace_across_two_blocks_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "_BLOCK", 300)
    log = tmp_path / "app.log"
    log.write_text("".join(NOISE * (500 + n) + PYTHON for n in range(8)))
    assert [(trace.count, trace.text) for trace in read_log(log)] == [(8, PYTHON.strip())]


def test_a_rare_trace_is_found_in_a_flood_of_repeats(tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "EVERY_PLACE", 50_000)
    monkeypatch.setattr(excerpts, "_BLOCK", 50_000)
    log = tmp_path / "app.log"
    log.write_text(JAVA * 3000 + PYTHON + JAVA * 3000)
    java, python = read_log(log)
    assert 100 < java.count < 1000
    assert outline(python) == EXPECTED["python"]


def test_no_trace_and_no_file(tmp_path):
    (tmp_path / "quiet.log").write_text(NOISE + "ValueError: mentioned in passing\n")
    assert read_log(tmp_path / "quiet.log") == []
    (tmp_path / "fake.gz").write_text(NOISE)
    for path in (tmp_path / "absent.log", tmp_path, tmp_path / "fake.gz"):
        with pytest.raises(BadInput, match=path.name):
            read_log(path)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from("".join(SAMPLES.values()).splitlines()) | st.text(max_size=20), max_size=30))
def test_shuffled_lines_give_only_traces_with_frames(lines):
    assert all(trace.frames and trace.text for trace in parse("\n".join(lines)))


@pytest.mark.parametrize(
    ("printed", "found"),
    [
        ("/app/shop/cart.py", "src/shop/cart.py"),
        ("C:\\work\\src\\shop\\cart.py", "src/shop/cart.py"),
        ("/venv/lib/python3.12/site-packages/shop/cart.py", "src/shop/cart.py"),
        ("/app/server.js", "web/server.js"),
        ("/app/utils.py", "utils.py"),
        ("com/shop/Cart.java", "api/src/main/java/com/shop/Cart.java"),
        ("org/other/shop/Cart.java", None),
        ("/venv/lib/python3.12/site-packages/requests/utils.py", None),
        ("/usr/lib/python3.12/email/utils.py", None),
        ("/app/node_modules/koa/server.js", None),
        ("/app/models.py", None),
        ("<string>", None),
    ],
)
def test_locates_a_frame_in_the_repository(printed, found):
    files = ["src/shop/cart.py", "tests/cart.py", "web/server.js", "utils.py", "a/models.py", "b/models.py"]
    assert locate(Frame(printed, 1, "f"), [*files, "api/src/main/java/com/shop/Cart.java"]) == found
