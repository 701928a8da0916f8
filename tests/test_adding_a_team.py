"""The manual's team, added to a copy of the package just as the page says."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.cli import signoff

ROOT = Path(__file__).parents[1]
ELSEWHERE = f"""
import sys
sys.path.append({str(ROOT)!r})
import signoff
from tests.support.chats import pipe
from tests.support.model_server import ModelServer

print(signoff.run("count", {{"files": "b.txt"}}).content)
print(signoff.graph("count", yes=True).invoke({{"request": {{"files": ["b.txt"]}}}})["content"])
assert pipe("/count --file b.txt", "/reject").code == 0
print(signoff.get().content)
routes = [{{"to": "count", "why": "Asked."}}, {{"to": "sign_off", "why": "Done.", "text": "[count]"}}]
with ModelServer(routes) as server:
    print(signoff.do("How long?", files="b.txt", model=server.model, base_url=server.url).stages[0].result["report"])
"""
"""It is also in Python, in a graph, and in the chat, and among the supervisor's choices."""


def test_one_folder_and_one_line_make_a_team(tmp_path):
    line, *files = re.findall(r"```py\n(.*?)```", (ROOT / "docs/adding-a-team.md").read_text("utf-8"), re.DOTALL)
    package = shutil.copytree(ROOT / "signoff", tmp_path / "signoff")
    registry = package / "graphs/registry.py"
    registry.write_text(registry.read_text("utf-8").replace("TEAMS = {\n", "TEAMS = {\n" + line), "utf-8")
    (package / "teams/count").mkdir()
    for text in files:
        (package / "teams/count" / text.split()[1]).write_text(text, "utf-8")
    (tmp_path / "a.txt").write_text("one two three")
    (tmp_path / "b.txt").write_text("four")

    assert "Count the words in files" in signoff("--help", cwd=tmp_path).stdout
    signoff("count", "--file", "a.txt", cwd=tmp_path, code=3)
    run = signoff("revise", "last", "--file", "a.txt", "--file", "b.txt", "--yes", "--json", cwd=tmp_path, code=0).json
    assert [task["attempts"] for task in run["tasks"]] == [1, 1]
    assert (tmp_path / "counts.md").read_text() == "- a.txt: 3\n- b.txt: 1"
    assert subprocess.check_output([sys.executable, "-c", ELSEWHERE], cwd=tmp_path, text=True) == "- b.txt: 1\n" * 4
