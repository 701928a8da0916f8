"""The tutorial's commands, run in order in an empty folder, print what it shows. `...` stands for any text."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_tutorial(tmp_path):
    blocks = re.findall(r"(?s)```console\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"))
    env = os.environ | {"CLONE": str(ROOT), "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert blocks
    for step in re.split(r"(?m)^\$ ", "".join(blocks))[1:]:
        command, *shown = step.splitlines()
        done = subprocess.run(["sh", "-c", f"{command} 2>&1 </dev/null"], cwd=tmp_path, env=env, capture_output=True)
        output = done.stdout.decode()
        assert done.returncode in (0, 3), output
        for line in shown:
            assert re.search(".*".join(map(re.escape, line.split("..."))), output), (command, line, output)
