"""A command as an agent: its task goes in on stdin, and its result comes out on stdout."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from signoff.agents.assignment import Assignment, report_in, report_of
from signoff.agents.job import Job
from signoff.state.tasks import Report
from signoff.tools import process


async def run_command(
    job: Job, command: Sequence[str], folder: Path, assignment: Assignment, env: Mapping[str, str] | None = None
) -> Report:
    stdin = assignment.model_dump_json().encode()
    done = await process.run(command, cwd=folder, env=env, stdin=stdin, stop_on_overflow=True)
    log_stderr(job, command, done)
    if done.overflowed:
        limit = f"{process.OUTPUT_LIMIT / 1e6:g} MB"
        return Report.failure(f"It printed more than {limit}. Write large results to a file.", "permanent")
    if done.code != 0:
        return Report.failure(f"{command[0]} {ending(done)}. {done.tail(600)}".strip())
    return report_of(report_in(printed(done)) or printed(done))


def log_stderr(job: Job, command: Sequence[str], done: process.Finished) -> None:
    if done.stderr.strip():
        job.log("tool", name=command[0], exit=done.code, stderr=done.stderr[-8000:].decode(errors="replace"))


def ending(done: process.Finished) -> str:
    return f"was killed by signal {-done.code}" if done.code and done.code < 0 else f"exited with {done.code}"


def printed(done: process.Finished) -> str:
    return done.stdout.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").rstrip("\n")
