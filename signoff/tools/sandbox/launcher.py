"""Runs one command in new Linux namespaces, laid out as a plan says. It needs Linux 5.12, and no privilege.

`main` is called in a bare interpreter before every confined command, so this imports as little as it can.
"""

# pathlib is slow to import.
# ruff: noqa: PTH102, PTH103, PTH110, PTH112, PTH120, PTH123, PTH208, PTH211
import ctypes
import marshal
import os
import stat
import sys

NEW_MOUNTS, NEW_IPC, NEW_USER, NEW_PIDS, NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
OPEN_TREE, MOVE_MOUNT, MOUNT_SETATTR, LANDLOCK_CREATE, LANDLOCK_ADD, LANDLOCK_RESTRICT = 428, 429, 442, 444, 445, 446
KEYCTL = {"x86_64": 250, "aarch64": 219}
READ_ONLY, NO_SETUID, NO_DEVICES = 1, 2, 4
HERE, EMPTY_PATH, RECURSIVE = -100, 0x1000, 0x8000
DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
STAGE = "/dev/.stage"
"""A file system in memory for what the command writes over caches. It is gone when the command ends."""

libc = ctypes.CDLL(None, use_errno=True)
Word = int | str | bytes | None


def call(function: str, *words: Word) -> int:
    arguments = [ctypes.c_long(w) if isinstance(w, int) else os.fsencode(w) if isinstance(w, str) else w for w in words]
    if (result := int(getattr(libc, function)(*arguments))) < 0:
        about = " ".join([function, *(word for word in words if isinstance(word, str))])
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), about)
    return result


def packed(*numbers: int) -> bytes:
    return b"".join(number.to_bytes(8, sys.byteorder) for number in numbers)


def write(path: str, text: str) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    os.write(file, os.fsencode(text))
    os.close(file)


def restrict(path: str, attributes: int, flags: int = 0, tree: int = HERE) -> None:
    call("syscall", MOUNT_SETATTR, tree, path, flags, packed(attributes, 0, 0, 0), 32)


def clone(path: str, folder: int = HERE) -> int:
    """The mounts at `path` as they are now, ready to be attached somewhere."""
    return call("syscall", OPEN_TREE, folder, path, 1 | os.O_CLOEXEC | RECURSIVE)


def attach(tree: int, path: str) -> None:
    if not os.path.lexists(path):
        is_folder = stat.S_ISDIR(os.fstat(tree).st_mode)
        os.makedirs(path if is_folder else os.path.dirname(path), exist_ok=True)
        if not is_folder:
            write(path, "")
    call("syscall", MOVE_MOUNT, tree, "", HERE, path, 4)
    os.close(tree)


def empty(path: str, mode: str = "755") -> None:
    os.makedirs(path, exist_ok=True)
    call("mount", "tmpfs", path, "tmpfs", NO_SETUID | NO_DEVICES, f"mode={mode}")


def only(path: str, names: list[str]) -> None:
    """Leave only these entries in a folder."""
    before = os.open(path, os.O_PATH)
    empty(path, "1777" if path == "/tmp" else "755")
    for name in names:
        try:
            if stat.S_ISLNK(os.lstat(name, dir_fd=before).st_mode):
                os.symlink(os.readlink(name, dir_fd=before), f"{path}/{name}")
            else:
                attach(clone(name, before), f"{path}/{name}")
        except (FileNotFoundError, PermissionError):
            pass  # removed meanwhile, or another user's


def overlay(path: str, lower: int, number: int) -> None:
    """Let the command change a folder, for itself alone."""
    upper, work = f"{STAGE}/upper{number}", f"{STAGE}/work{number}"
    for folder in (upper, work, path):
        os.makedirs(folder, exist_ok=True)
    layers = f"lowerdir=/proc/self/fd/{lower},upperdir={upper},workdir={work},userxattr"
    try:
        call("mount", "overlay", path, "overlay", NO_SETUID | NO_DEVICES, layers)
    except OSError:  # the file system cannot be a layer, or has others mounted in it: it is then read-only
        attach(clone(f"/proc/self/fd/{lower}"), path)


def link_entries(view: str, worktree: str) -> None:
    """Fill the place of the checkout with links to the worktree, around what is mounted there."""
    for name in os.listdir(worktree):
        here, there = f"{view}/{name}", f"{worktree}/{name}"
        if not os.path.lexists(here):
            os.symlink(there, here)
        elif os.path.isdir(here) and os.path.isdir(there) and os.lstat(here).st_dev == os.lstat(view).st_dev:
            link_entries(here, there)


def make_devices(devices: dict[str, int]) -> None:
    empty("/dev")
    for name, tree in devices.items():
        attach(tree, f"/dev/{name}")
    for name, target in {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}.items():
        os.symlink(f"/proc/self/fd{target}", f"/dev/{name}")
    os.mkdir("/dev/pts")
    call("mount", "devpts", "/dev/pts", "devpts", NO_SETUID, "newinstance,ptmxmode=0666")
    os.symlink("pts/ptmx", "/dev/ptmx")
    empty("/dev/shm", "1777")
    empty(STAGE)
    write(f"{STAGE}/nothing", "")


def lay_out(mounts: list[tuple[str, str, list[str]]], checkout: str, worktree: str) -> list[str]:
    """Make everything read-only, then apply the mounts, outermost first. Returns the places that can be written."""
    call("mount", None, "/", None, 0x4000 | 0x40000, None)  # private: no mount here is seen outside
    sources = {at: clone(path) for at, (kind, path, _) in enumerate(mounts) if kind == "write"}
    devices = {name: clone(f"/dev/{name}") for name in DEVICES if os.path.exists(f"/dev/{name}")}
    for tree in devices.values():
        restrict("", READ_ONLY, EMPTY_PATH, tree)  # they can be used, but root cannot change their modes
    restrict("/", READ_ONLY | NO_SETUID | NO_DEVICES, RECURSIVE)
    for at, (kind, path, _) in enumerate(mounts):
        if kind in ("read", "overlay"):
            sources[at] = clone(path) if kind == "read" else os.open(path, os.O_PATH)
    make_devices(devices)
    writable, sealed = ["/dev"], []
    for at, (kind, path, names) in enumerate(mounts):
        if kind in ("read", "write"):
            attach(sources[at], path)
        elif kind == "overlay":
            overlay(path, sources[at], at)
        elif kind == "blank" or path == checkout or (kind == "only" and os.path.isdir(path)):
            only(path, names) if names else empty(path)
        elif os.path.exists(path):
            nothing = clone(f"{STAGE}/nothing")
            restrict("", READ_ONLY, EMPTY_PATH, nothing)
            attach(nothing, path)
        if kind in ("write", "overlay", "blank"):
            writable.append(path)
        elif kind == "only" and os.path.isdir(path):
            sealed.append(os.open(path, os.O_PATH))
    link_entries(checkout, worktree)
    for folder in sealed:
        restrict("", READ_ONLY, EMPTY_PATH, folder)
    call("umount2", STAGE, 2)
    # Root could change the kernel's settings through /proc, even with no capability.
    call("mount", "proc", "/proc", "proc", NO_SETUID | NO_DEVICES | 8 | (0 if os.geteuid() else READ_ONLY), None)
    return writable


def start_loopback() -> None:
    socket = call("socket", 2, 2, 0)
    call("ioctl", socket, 0x8914, b"lo".ljust(16, b"\0") + (1).to_bytes(2, sys.byteorder) + bytes(22))  # set it up
    os.close(socket)


def shut_out_sockets(writable: list[str]) -> None:
    """A read-only mount does not stop a connection to a Unix socket. Landlock does, as far as this kernel has it."""
    try:
        version = call("syscall", LANDLOCK_CREATE, None, 0, 1)
    except OSError:
        return
    if version < 6:
        return
    move, connect, abstract_sockets = 1 << 13, 1 << 16, 1
    handled = move | connect if version >= 9 else 0
    rules = call("syscall", LANDLOCK_CREATE, packed(handled, 0, abstract_sockets), 24, 0)
    for path in filter(os.path.exists, writable if handled else []):
        rule = packed(handled if os.path.isdir(path) else connect) + os.open(path, os.O_PATH).to_bytes(4, sys.byteorder)
        call("syscall", LANDLOCK_ADD, rules, 1, rule, 0)
    call("syscall", LANDLOCK_RESTRICT, rules, 0)


def drop_privileges() -> None:
    """So that the command, even as root, can undo none of this."""
    if keyctl := KEYCTL.get(os.uname().machine):
        libc.syscall(keyctl, 1, None)  # a new session keyring, where the kernel has keyrings
    with open("/proc/sys/kernel/cap_last_cap", "rb") as last:
        for capability in range(int(last.read()) + 1):
            call("prctl", 24, capability, 0, 0, 0)  # out of the bounding set
    call("prctl", 38, 1, 0, 0, 0)  # no new privileges
    for ignored_by_python in (13, 25):
        libc.signal(ignored_by_python, None)


def fork_and_wait() -> None:
    """Returns in a child. The parent reaps orphans until that child ends, and then ends as it did."""
    if child := os.fork():
        while (ended := os.wait())[0] != child:
            pass
        code = os.waitstatus_to_exitcode(ended[1])
        os._exit(code if code >= 0 else 128 - code)


def read(size: int) -> bytes:
    """From standard input, and no further: the rest is the command's."""
    data = b""
    while len(data) < size and (more := os.read(0, size - len(data))):
        data += more
    return data


def main(errors: str) -> None:
    """Standard input begins with the plan. If the command cannot start, the file gets the step that failed, and why."""
    report, step = os.open(errors, os.O_WRONLY), "confine"
    plan = marshal.loads(read(int.from_bytes(read(8), "big")))
    try:
        user, group = os.geteuid(), os.getegid()
        call("unshare", NEW_USER | NEW_MOUNTS | NEW_PIDS | NEW_IPC | (0 if plan["network"] else NEW_NETWORK))
        for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
            write(f"/proc/self/{name}", text)
        fork_and_wait()  # the child is process 1: when it ends, so does all that the command started
        call("prctl", 1, 9, 0, 0, 0)  # and it is killed when its parent is
        writable = lay_out(plan["mounts"], plan["checkout"], plan["worktree"])
        if not plan["network"]:
            start_loopback()
        call("prctl", 4, 0, 0, 0, 0)  # not dumpable: the command cannot reach its open folders through /proc
        fork_and_wait()
        drop_privileges()
        shut_out_sockets(writable)
        step = "start"
        os.chdir(plan["cwd"])
        os.execvpe(plan["words"][0], plan["words"], plan["env"])
    except (OSError, ValueError) as error:
        os.write(report, os.fsencode(f"{step} {error}"))
        os._exit(127)
