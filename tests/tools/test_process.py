import asyncio
import shlex
from types import SimpleNamespace

import pytest
import uvloop

from signoff.state.errors import BadInput
from signoff.tools import process


@pytest.mark.parametrize(
    ("mode", "arguments", "folder", "way_out"),
    [
        (0o644, [], ".", "Make it executable"),
        (0o755, [], ".", "#! line"),
        (0o755, ["x" * 3_000_000], ".", "on stdin"),
        (0o755, ["a\0b"], ".", "Check its arguments"),
        (0o755, [], "gone", "is gone"),
    ],
    ids=["not executable", "no interpreter", "too long", "NUL", "no folder"],
)
def test_a_command_that_cannot_start_says_why(tmp_path, mode, arguments, folder, way_out):
    (script := tmp_path / "script").write_text("echo hello\n")
    script.chmod(mode)
    with pytest.raises(BadInput, match=way_out):
        asyncio.run(process.run([str(script), *arguments], cwd=tmp_path / folder))


def test_commands_run_on_the_event_loop_of_a_langgraph_server():
    async def late():
        await asyncio.sleep(0.1)
        return b"never read"

    assert uvloop.run(process.run(["cat"], stdin=b"x" * 500_000)).stdout == b"x" * 500_000
    assert uvloop.run(process.run(["true"], stdin=late)).code == 0
    with pytest.raises(BadInput, match="null byte"):
        uvloop.run(process.run(["echo", "a\0b"]))


def test_a_windows_command_keeps_its_backslashes(monkeypatch):
    monkeypatch.setattr("signoff.state.commands.os", SimpleNamespace(name="nt"))
    words = process.split(r'"C:\Program Files\tool.exe" src\a.py #1')
    assert words == [r"C:\Program Files\tool.exe", r"src\a.py", "#1"]
    assert process.split(shlex.join(words)) == words
