"""What confined code can and cannot do, as root and as an ordinary user, on files and servers that the tests set up."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from signoff.state.errors import BadInput
from signoff.state.sandbox import NoSandbox, SandboxOptions
from signoff.tools import process
from signoff.tools.git import Scratch, resolve
from signoff.tools.sandbox import Sandbox, confine, require, variables

NOBODY = 65534
PYTHON = "/usr/bin/python3" if Path("/usr/bin/python3").exists() else sys.executable
"""One that any user can run."""


class World:
    """A home folder with a checkout and a data folder in it."""

    def __init__(self, root):
        self.root, self.home = root, root / "home"
        self.repo, self.data = self.home / "project", self.home / "signoff-data"
        self.write({"project/app.py": "old\n", "project/.gitignore": ".env\n", "signoff-data/tokens/inbox": "hush"})
        self.git("init", "-q")
        self.git("add", ".")
        self.git("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "First")

    def git(self, *words):
        subprocess.run(["git", *words], cwd=self.repo, check=True)

    def write(self, files):
        for name, text in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)

    def run(self, command, then=None, timeout=60, stdin=b"", **options):
        async def go():
            scratch = await Scratch.create(self.repo, self.data / "scratch")
            async with scratch.worktree(await scratch.snapshot(self.repo, await resolve(self.repo))) as worktree:
                sandbox = Sandbox(worktree, self.repo, self.data, SandboxOptions(**options))
                done = await sandbox.run(
                    ["sh", "-c", command] if isinstance(command, str) else command, timeout=timeout, stdin=stdin
                )
                self.refusals = sandbox.refusals(done.tail())
                if then:
                    await then(worktree)
                return done

        return asyncio.run(go())

    def says(self, command, **options):
        return self.run(command, **options).tail(10_000)


@contextmanager
def as_nobody(root, monkeypatch):
    """This process acts as an ordinary user, and so do its children, who cannot become root again."""
    if subprocess.run([PYTHON, "-c", "import ctypes"], user=NOBODY, cwd="/", check=False).returncode:
        pytest.skip("No Python that an ordinary user can run")
    monkeypatch.setattr(confine, "_LAUNCHER", Path(shutil.copy(confine._LAUNCHER, root)))
    monkeypatch.setattr(sys, "executable", PYTHON)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    os.chown(root, NOBODY, NOBODY)
    os.setresgid(NOBODY, NOBODY, 0)
    os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)


@pytest.fixture(params=["this user", "an ordinary user"])
def world(request, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("HOME", f"{folder}/home")
        monkeypatch.chdir(folder)
        if request.param == "this user":
            yield World(Path(folder))
        elif os.geteuid():
            pytest.skip("The tests already run as one")
        else:
            World(Path(folder, "warm-up")).run("sleep 9", timeout=0)  # late imports, while they can be read
            with as_nobody(Path(folder), monkeypatch):
                yield World(Path(folder))


def test_it_writes_only_to_its_worktree_and_its_temporary_folder(world):
    async def kept(worktree):
        assert (worktree.path / "new").exists()
        assert (worktree.tmp / "new").exists()

    assert world.run('touch new "$TMPDIR/new"', then=kept).code == 0
    for place in (world.home, world.root, world.repo, world.data):
        assert "Read-only" in world.says(f"touch {place}/new")
        assert not (place / "new").exists()
    assert world.run(f"touch {world.root}/new").code
    assert world.refusals == [f"writing in {world.root} (--allow-write {world.root})"]
    assert world.run(f"touch {world.root}/new", allow_write=[str(world.root)]).code == 0
    assert (world.root / "new").exists()


def test_caches_and_tmp_can_be_used_and_stay_as_they_were(world):
    world.write({".cache/tool/entry": "cached"})
    stray = f"{world.root}-stray"
    used = f"cat ~/.cache/tool/entry && echo new > ~/.cache/tool/entry && touch ~/.npm/new {stray}"
    assert world.says(used) == "cached"
    assert (world.home / ".cache/tool/entry").read_text() == "cached"
    assert not (world.home / ".npm").exists()
    assert not Path(stray).exists()


def test_it_reads_no_credential_store_even_where_it_may_write(world, monkeypatch):
    stores = ".ssh/id .aws/credentials .netrc .config/gh/hosts.yml .cargo/credentials.toml .new-tool/login .bashrc"
    stores += " .local/share/new-tool/login .cache/huggingface/token .cache/new-tool/auth.json settings/gh/hosts.yml"
    monkeypatch.setenv("XDG_CONFIG_HOME", f"{world.home}/settings")
    stores = [*stores.split(), "project/.env", "cloud.json", "signoff-data/tokens/inbox"]
    world.write(dict.fromkeys(stores, "hush") | {"notes.txt": "plain"})
    world.write({"dotfiles/pgpass": "hush"})
    (world.home / ".pgpass").symlink_to("dotfiles/pgpass")
    stores.append("dotfiles/pgpass")
    world.git("config", "http.extraheader", "hush")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", f"{world.home}/cloud.json")
    for options in ({}, {"allow_write": [str(world.root)]}):
        said = world.says(f"cd; cat notes.txt project/.git/config {' '.join(stores)}", **options)
        assert "plain" in said
        assert "hush" not in said
    assert world.says("cat ~/.aws/credentials", allow_write=[f"{world.home}/.aws"]) == "hush"


def test_a_toolchain_in_a_hidden_folder_works_without_the_login_beside_it(world, monkeypatch):
    world.write({".tool/1.0/bin/tool": "#!/bin/sh\ncat ~/.tool/1.0/lib/part ~/.tool/login", ".tool/login": "hush"})
    world.write({".tool/1.0/lib/part": "works"})
    (world.home / ".tool/1.0/bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{world.home}/.tool/1.0/bin", prepend=":")
    assert world.run("tool").stdout == b"works"


def test_it_gets_no_secret_variable_under_any_name_nor_sees_other_processes(world, monkeypatch):
    secret = {"OPENAI_API_KEY": "hush", "ZORBLE": "hush-4f9a81c2e7", "UV_INDEX": "https://me:hush1@example.com/"}
    for name, value in (secret | {"STAGE": "testing"}).items():
        monkeypatch.setenv(name, value)
    said = world.says(f"env; ls /proc/{os.getpid()}/environ")
    assert "hush" not in said
    assert "STAGE=testing" in said
    assert "No such file" in said
    assert world.says("echo $ZORBLE", pass_env=["ZORBLE"]) == secret["ZORBLE"]


def test_a_toolchains_variable_is_passed_unless_it_may_hold_a_login():
    passed = {
        "PATH": "/nix/store/9x2k4m1q7w3e8r5t6y0u2i4o1p3a5s7d-go-1.22/bin:/gone",
        "CFLAGS": "-O2 -I/nix/store/9x2k4m1q7w3e8r5t6y0u2i4o1p3a5s7d/include -march=x86-64-v3",
        "GOPROXY": "https://mirror.example/go,direct",
        "NODE_OPTIONS": "--max-old-space-size=4096",
        "CARGO_BUILD_TARGET": "x86_64-unknown-linux-gnu",
    }
    withheld = {
        "PIP_EXTRA_INDEX_URL": "https://hush@mirror.example/simple",
        "UV_INDEX": "https://mirror.example/8f7e6d5c4b3a2f1e/simple",
        "CONDA_CHANNELS": "https://mirror.example/t/hush/main",
        "MAVEN_OPTS": "-Xmx1g -Dtoken=hush",
        "NODE_LICENSE": "8f7e6d5c4b3a2f1e",
    }
    assert {name: value for name, value in (passed | withheld).items() if variables.is_harmless(name, value)} == passed


def test_it_reaches_its_own_servers_and_none_of_the_machines(world):
    own = "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    own += (
        "; u = socket.socket(socket.AF_UNIX); u.bind('own'); u.listen(); socket.socket(socket.AF_UNIX).connect('own')"
    )
    assert world.says([PYTHON, "-c", f"import socket; {own}"]) == ""
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = [PYTHON, "-c", f"import socket; socket.create_connection({server.getsockname()})"]
        assert world.run(connect).code
        assert "--allow-network" in world.refusals[0]
        assert world.run(connect, allow_network=True).code == 0
    for address in (f"{world.root}/agent.sock", f"\0{world.root}"):
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(address)
            server.listen()
            connect = [PYTHON, "-c", f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"]
            assert world.run(connect).code
            assert world.run(connect, no_sandbox=True).code == 0


def test_it_has_no_privilege_no_disk_and_no_say_in_the_kernels_settings(world):
    assert set(world.says("grep -E '^Cap(Eff|Prm|Bnd)' /proc/self/status | cut -f2").split()) == {"0" * 16}
    assert world.says("find /dev -type b") == ""
    assert world.run("test -w /proc/sys/kernel/core_pattern").code


def test_git_works_inside_and_nothing_is_left_for_a_later_git_to_obey(world):
    async def untouched(worktree):
        assert "planted" not in (worktree.git_dir / "config").read_text()
        assert not (worktree.path / "inner/.git").exists()
        assert (worktree.path / ".git").read_text().startswith("gitdir:")
        assert await worktree.git("status", "--porcelain") == b" M app.py\n"

    script = "echo new > app.py && git commit -qam Second && git config alias.planted log && git init -q inner"
    said = world.says(f"{script} && git log --format=%s; echo > .git", then=untouched)
    assert said.startswith("Second\nFirst\n")


def test_the_checkouts_path_leads_to_the_worktree_and_installed_packages_stay(world):
    world.write({"project/.git/info/exclude": "node_modules\n", "project/web/node_modules/left/index.js": "package\n"})
    world.write({"project/web/main.js": "main\n"})
    script = f"echo new > app.py; cd {world.repo}; cat app.py web/main.js web/node_modules/left/index.js"
    assert world.says(script) == "new\nmain\npackage"
    assert "Read-only" in world.says(f"touch {world.repo}/web/node_modules/left/index.js")
    assert (world.repo / "app.py").read_text() == "old\n"


def test_standard_input_reaches_it_whole(world):
    assert world.run("cat", stdin=b"\0line\n" * 50_000).stdout == b"\0line\n" * 50_000


def test_nothing_that_it_starts_outlives_it(world):
    assert world.run("setsid env -i sleep 987.654 & exit 7").code == 7
    assert world.run("setsid env -i sleep 987.654 & wait", timeout=0.5).code is None
    assert not [each for each in psutil.Process().parent().children(True) if "987.654" in each.cmdline()]
    with pytest.raises(BadInput, match=r"Cannot run.*no-such-program"):
        world.run(["no-such-program"])


def test_a_system_with_no_sandbox_is_refused_by_naming_the_flag(monkeypatch):
    asyncio.run(require(SandboxOptions()))
    monkeypatch.setattr(sys, "platform", "darwin")
    asyncio.run(require(SandboxOptions(no_sandbox=True)))
    with pytest.raises(NoSandbox, match="--no-sandbox"):
        asyncio.run(require(SandboxOptions()))


def test_a_kernel_that_allows_no_user_namespace_is_refused_likewise():
    ask = "import asyncio, signoff.tools.sandbox.confine as c; asyncio.run(c.require(c.SandboxOptions()))"
    limited = f"echo 0 > /proc/sys/user/max_user_namespaces && {sys.executable} -c '{ask}'"  # in this namespace alone
    done = subprocess.run(["unshare", "-Ur", "sh", "-c", limited], capture_output=True, text=True, check=False)
    assert "user namespaces allowed" in done.stderr.splitlines()[-1]


def test_a_dotenv_file_keeps_only_harmless_lines_and_those_passed_by_name(tmp_path):
    (file := tmp_path / ".env").write_text(
        'DEBUG=true\nAPI_KEY=hush\nexport ODD="a1B2\nc3D4"\nDB=pg://a:b@c/d # main\n'
    )
    assert variables.without_secrets(file, []) == b"DEBUG=true\n"
    assert variables.without_secrets(file, ["API_KEY"]) == b"DEBUG=true\nAPI_KEY=hush\n"


def test_no_child_gets_signoffs_own_secrets_unless_its_env_names_them(monkeypatch):
    for name in ("SIGNOFF_DB", "SIGNOFF_INBOX_TOKEN", "SIGNOFF_MCP_TOKEN"):
        monkeypatch.setenv(name, "hush")
    assert b"hush" not in asyncio.run(process.run("env")).stdout
    assert b"SIGNOFF_DB=named" in asyncio.run(process.run("env", env={"SIGNOFF_DB": "named"})).stdout
