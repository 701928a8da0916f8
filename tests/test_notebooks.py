"""The notebooks, run in real kernels with no key."""

import asyncio
import shutil
import sys
from pathlib import Path
from uuid import uuid4

import nbformat
import psutil
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook
from traitlets.config import Config

import signoff
from tests.support.cli import until

ROOT = Path(__file__).parents[1]
WIDGET = "application/vnd.jupyter.widget-view+json"
SHOWS = {
    "1-tour": [WIDGET, "Tidewren", "done True"],
    "2-pause-and-resume": ["Which tickets go in the digest?", "done {'list': 1,"],
    "3-your-own-team": ["Begin with a title.", "Thanks to all", "- Fixed: the login page", "done"],
    "4-topologies": ["'pipeline': 'done'", "'peers': 'done'", "<h4>debate</h4>", "dissent"],
    "5-crash-and-recover": ["interrupted", "done ['extract', 'transform', 'transform', 'load']"],
    "6-one-agent-or-a-team": ["data:image/png", "mechanism", "did not help"],
    "7-one-job-several-teams": ["done ['debug', 'change']", "Revert", "[change] Rename divvy to allocate"],
}


def kernel(cells, folder):
    """Patient, for a busy machine. It uses no TCP, because a port is chosen some time before the kernel binds it."""
    config = Config(KernelManager={"transport": "ipc", "ip": f"/tmp/kernel-{uuid4().hex}"})
    return NotebookClient(
        new_notebook(cells=cells),
        kernel_name="python3",
        config=config,
        startup_timeout=120,
        iopub_timeout=60,
        raise_on_iopub_timeout=True,
        resources={"metadata": {"path": folder}},
    )


def shown(cells):
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    parts = [part for output in outputs for pair in output.get("data", {}).items() for part in pair]
    return "\n".join([*map(str, parts), *(output.get("text", "") for output in outputs)])


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_is_stored_without_outputs(path, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (folder := tmp_path / "notebooks").mkdir()
    cells = nbformat.read(path, 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    restarts = [n for n, cell in enumerate(cells) if "after-restart" in cell.metadata.get("tags", ())]
    parts = [cells[start:end] for start, end in zip([0, *restarts], [*restarts, None], strict=True)]
    text = shown([cell for part in parts for cell in kernel(part, folder).execute().cells])
    assert [wanted for wanted in SHOWS[path.stem] if wanted not in text] == [], text
    assert {run.status for run in signoff.runs(limit=None)} <= {"done"}


def test_interrupting_the_kernel_stops_the_run_and_it_can_go_on(tmp_path):
    nap = (
        "import os, sys, time; open('pid', 'w').write(str(os.getpid())); time.sleep(0 if os.path.exists('go') else 99)"
    )
    (tmp_path / "nap.py").write_text(nap)
    (tmp_path / "t.yaml").write_text(
        f"agents: {{a: {{command: ['{sys.executable}', nap.py]}}}}\ntasks: {{t: {{agent: a}}}}"
    )
    sources = ["import signoff; signoff.run('t.yaml')", "await signoff.get().resume.aio()", "signoff.get().resume()"]
    client, pid = kernel([*map(new_code_cell, sources)], tmp_path), tmp_path / "pid"
    client.allow_errors = True

    async def main():
        async with client.async_setup_kernel():
            for index, cell in enumerate(client.nb.cells[:2]):
                running = asyncio.create_task(client.async_execute_cell(cell, index))
                worker = int(await asyncio.to_thread(until, lambda: pid.exists() and pid.read_text()))
                await client.km.interrupt_kernel()
                await running
                assert not psutil.pid_exists(worker) and signoff.get().status == "interrupted"
                pid.unlink()
            (tmp_path / "go").touch()
            await client.async_execute_cell(client.nb.cells[2], 2)

    asyncio.run(main())
    assert ".resume()" in "".join(client.nb.cells[0].outputs[-1].traceback)
    assert signoff.get().status == "done"
