"""The commands of compose.yaml and the Dockerfile, run outside a container, on an installation built from a wheel."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import signoff, until
from tests.support.postgres import PASSWORD, binaries

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "Dockerfile").read_text(encoding="utf-8")
pytestmark = pytest.mark.skipif(not all(map(shutil.which, ["docker-compose", "uv"])), reason="needs Compose and uv")


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install_as_the_image_does(folder):
    """From only those files that .dockerignore lets in. uv stands in for pip, which is far slower."""
    for name in re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text(encoding="utf-8")):
        (target := folder / "opt/signoff" / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, target)
    *_, requirement = shlex.split(re.search(r"(?m)^RUN pip install .*", DOCKERFILE)[0])
    output("uv", "venv", folder / "venv")
    output("uv", "pip", "install", "--python", folder / "venv", f"{folder}{requirement}")
    shutil.rmtree(folder / "opt")
    return folder / "venv/bin" / json.loads(re.search(r"(?m)^ENTRYPOINT (.*)", DOCKERFILE)[1])[0]


def test_a_worker_as_composed_does_a_task(postgres, tmp_path):
    program, teams = install_as_the_image_does(tmp_path), tmp_path / "teams"
    output(program, "init", "pipeline", teams, cwd=tmp_path)
    variables = {"SIGNOFF_DB_PASSWORD": PASSWORD, "SIGNOFF_TEAMS": str(teams)}
    config = output("docker-compose", "config", "--format", "json", cwd=ROOT, env=os.environ | variables)
    db, worker = (json.loads(config)["services"][name] for name in ("db", "worker"))

    _, check, *flags = db["healthcheck"]["test"]
    output(binaries() / check, *flags, env=os.environ | {"PGPORT": str(postgres.port)})

    url = worker["environment"]["SIGNOFF_DB"].replace("@db/signoff", f"@127.0.0.1:{postgres.port}/postgres")
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "SIGNOFF_DB": url}
    with subprocess.Popen([program, *worker["command"]], cwd=worker["working_dir"], env=env) as running:
        try:
            until(lambda: running.poll() is not None or signoff("worker", "--list", "--json").json)
            assert running.poll() is None
            assert signoff("run", teams / "pipeline.yaml", "--json", code=0).json["status"] == "done"
        finally:
            running.terminate()
    assert running.returncode == 0
