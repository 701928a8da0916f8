"""The real command in a process of its own, forked from one that has done the imports, which take seconds."""

import multiprocessing
import os
import signal
import sys

FORKS = multiprocessing.get_context("forkserver")
PRELOADED = [
    "pytest",
    "langchain_openai",
    "signoff.teams.research.team",
    "signoff.cli.main",
    "signoff.runtime.machines.worker",
    "signoff.teams.custom.team",
    "signoff.runtime.driver",
    "signoff.graphs.supervisor",
    "signoff.agents.remote",
    "signoff.serve.site",
    "signoff.serve.a2a.agent",
    "signoff.serve.mcp.transports",
]


class Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, *args, cwd=None):
        FORKS.set_forkserver_preload(PRELOADED)
        (out, its_out), (err, its_err) = FORKS.Pipe(duplex=False), FORKS.Pipe(duplex=False)
        settings = (list(map(str, args)), cwd or os.curdir, dict(os.environ), its_out, its_err)
        self._process = FORKS.Process(target=_run, args=settings)
        with out, err, its_out, its_err:
            self._process.start()
            self.stdout, self.stderr = os.fdopen(os.dup(out.fileno())), os.fdopen(os.dup(err.fileno()))
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def wait(self, timeout=120):
        self._process.join(timeout)
        if self.returncode is None:
            self.send_signal(signal.SIGKILL)
            raise TimeoutError("The process did not end.")
        return self.returncode

    def communicate(self, timeout=120):
        self.wait(timeout)
        with self.stdout, self.stderr:
            return self.stdout.read(), self.stderr.read()


def _run(args, cwd, environment, out, err):
    from signoff.cli.main import main

    os.dup2(out.fileno(), 1)
    os.dup2(err.fileno(), 2)
    sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)  # the old ones knew other files
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = args
    main()
