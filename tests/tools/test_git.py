import asyncio
import os
import shutil
import subprocess

import pytest

from signoff.state.errors import BadInput
from signoff.tools import git as g
from tests.support.repos import commit, fingerprint, git, make_repo, write

LINES = "".join(f"line {n}\n" for n in range(30))
FILES = {"a.txt": LINES, "old name.txt": "kept\n" * 20, "gone": "x", "dos.txt": b"a\r\nb\r\n", "run.sh": "true\n"}


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "my 仓库", FILES)


async def edited(scratch, base, files):
    async with scratch.worktree(base) as worktree:
        write(worktree.path, files)
        return await scratch.commit(await worktree.snapshot(), base, "Edit")


async def opened(repo):
    scratch = await g.Scratch.create(repo, repo.parent / "scratch")
    await scratch.start_from(head := await g.resolve(repo))
    return scratch, head


def test_every_kind_of_change_survives_whatever_the_users_settings(repo, tmp_path, monkeypatch):
    write(tmp_path, {"hooks/reference-transaction": "#!/bin/sh\nexit 1\n"})
    (tmp_path / "hooks/reference-transaction").chmod(0o755)
    settings = f"[core]\nautocrlf=true\nhooksPath={tmp_path}/hooks\n[commit]\ngpgSign=true\n[diff]\nnoprefix=true\n"
    write(tmp_path, {"config": settings + "external=false\n[user]\nuseConfigOnly=true\n[apply]\nwhitespace=error\n"})
    write(tmp_path, {"xdg/git/attributes": "* text\n"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_ICASE_PATHSPECS", "1")
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
    before = fingerprint(repo)

    async def work():
        scratch, base = await opened(repo)
        async with scratch.worktree(base) as worktree:
            root = worktree.path
            (root / "old name.txt").rename(root / "新 名字.txt")
            (root / "gone").unlink()
            (root / "run.sh").chmod(0o755)
            (root / "link").symlink_to("a.txt")
            write(root, {"dos.txt": b"a \r\nc\r\n", "gone/logo.bin": bytes(range(256)), "__pycache__/x.pyc": "x"})
            tree = await worktree.snapshot()
        assert await scratch.apply(await scratch.diff(base, tree), base) == tree
        assert fingerprint(repo) == before
        await g.create_branch(repo, "新/work", await scratch.commit(tree, base, "All kinds"), scratch.folder)
        return await scratch.changed(base, tree)

    changed = asyncio.run(work())
    assert changed == ["dos.txt", "gone", "gone/logo.bin", "link", "old name.txt", "run.sh", "新 名字.txt"]
    git(repo, "fsck", "--strict")
    monkeypatch.undo()
    git(repo, "checkout", "新/work")
    assert (repo / "dos.txt").read_bytes() == b"a \r\nc\r\n"
    assert (repo / "gone/logo.bin").read_bytes() == bytes(range(256))
    assert os.access(repo / "run.sh", os.X_OK)
    assert (repo / "link").is_symlink()


def test_uncommitted_work_is_copied_and_left_alone(repo, monkeypatch):
    write(repo, {"a.txt": "staged\n", ".gitignore": "secret\n"})
    git(repo, "add", "a.txt")
    write(repo, {"a.txt": "unstaged\n", "new.py": "x\n", "secret": "s"})
    before = fingerprint(repo)
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo / ".git/index"))  # as inside a hook

    async def work():
        scratch, head = await opened(repo)
        base = await scratch.snapshot(repo, head)
        async with scratch.worktree(base) as worktree:
            assert (worktree.path / "a.txt").read_text() == "unstaged\n"
        return await scratch.changed(head, base), await g.is_dirty(repo)

    assert asyncio.run(work()) == ([".gitignore", "a.txt", "new.py"], True)
    assert fingerprint(repo) == before


def test_changes_merge_unless_they_touch_the_same_lines(repo):
    async def work():
        scratch, base = await opened(repo)
        one, near, same = await asyncio.gather(
            *(edited(scratch, base, {"a.txt": LINES.replace(f"line {n}\n", new)}) for n, new in edits)
        )
        merged = await scratch.apply(await scratch.diff(base, near), one)
        assert b"one\nline 6\nnear\n" in await scratch.git("show", f"{merged}:a.txt")
        with pytest.raises(g.Conflict, match=r"a\.txt"):
            await scratch.apply(await scratch.diff(base, same), one)

    edits = [(5, "one\n"), (7, "near\n"), (5, "same\n")]
    asyncio.run(work())


def test_a_worker_may_commit_prune_or_delete_its_git_link(repo):
    async def work():
        scratch, base = await opened(repo)
        earlier = await edited(scratch, base, {"x": "1"})
        async with scratch.worktree(base) as worktree:
            commit(worktree.path, {"one": "1"})
            git(worktree.path, "gc", "--prune=now")
            assert await scratch.changed(base, earlier) == ["x"]
            write(worktree.path, {"two": "2"})
            (worktree.path / ".git").unlink()
            return await scratch.changed(base, await worktree.snapshot())

    assert asyncio.run(work()) == ["one", "two"]


def test_a_branch_is_created_once_and_never_overwritten(repo):
    async def work():
        scratch, base = await opened(repo)
        first, second = await edited(scratch, base, {"x": "1"}), await edited(scratch, base, {"x": "2"})
        assert not await g.has_branch(repo, "work", first)
        write(repo, {".git/refs/heads/work.lock": first + "\n"})  # as a kill leaves it
        for _ in range(2):
            await g.create_branch(repo, "work", first, scratch.folder)
        for name in ("work", "Work", "main", "work/more", "a..b", "-f", "HEAD", "@{-1}"):
            with pytest.raises(BadInput, match="--branch"):
                await g.create_branch(repo, name, second, scratch.folder)
        assert git(repo, "rev-parse", "work") == first
        assert len(git(repo, "reflog", "work").splitlines()) == 1
        git(repo, "checkout", "work")
        commit(repo, {"y": "1"})
        assert await g.has_branch(repo, "work", first)

    asyncio.run(work())


def test_a_shallow_clone_in_a_linked_worktree_works(repo, tmp_path):
    commit(repo, {"b": "2"})
    git(tmp_path, "clone", "--depth=1", repo.as_uri(), "shallow")
    git(tmp_path / "shallow", "worktree", "add", "../linked")
    linked = tmp_path / "linked"

    async def work():
        scratch, base = await opened(linked)
        await g.create_branch(linked, "work", await edited(scratch, base, {"x": "1"}), scratch.folder)

    asyncio.run(work())
    assert git(tmp_path / "shallow", "show", "work:x") == "1"


def test_clean_removes_what_a_crash_left(repo):
    scratch, base = asyncio.run(opened(repo))

    async def work():
        async with scratch.worktree(base) as left:
            write(left.path, {"locked/file": ""})
            (left.path / "locked").chmod(0o500)
            (left.path / "outside").symlink_to(repo)
            scratch.clean()
            assert [path.name for path in scratch.folder.iterdir()] == ["git"]
            assert not left.tmp.exists()

    asyncio.run(work())
    assert (repo / "a.txt").exists()


def test_bad_repositories_are_explained(tmp_path):
    with pytest.raises(BadInput, match="not in a git repository"):
        asyncio.run(g.toplevel(tmp_path))
    git(tmp_path, "init")
    with pytest.raises(BadInput, match="no commit yet"):
        asyncio.run(g.resolve(tmp_path))


@pytest.mark.parametrize("rule", ["text", "eol=lf"])
def test_submodules_and_unnormalised_files_are_present_and_unchanged(repo, tmp_path, rule):
    make_repo(tmp_path / "library", {"lib.py": "1"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", str(tmp_path / "library"), "vendor/lib")
    write(repo, {".gitattributes": f"*.txt {rule}\n*.sh eol=crlf\n"})
    git(repo, "add", ".gitattributes")
    git(repo, "commit", "-m", "Add rules")

    async def work():
        scratch, base = await opened(repo)
        async with scratch.worktree(base) as worktree:
            assert (worktree.path / "vendor/lib/lib.py").read_text() == "1"
            assert (worktree.path / "run.sh").read_bytes() == b"true\r\n"
            os.utime(worktree.path / "dos.txt", (1, 1))
            assert await worktree.ignored() == []
            write(worktree.path, {"vendor/lib/lib.py": "22", "vendor/lib/new": ""})
            assert await worktree.ignored() == ["vendor/lib/new", "vendor/lib/lib.py"]
            return await scratch.changed(base, await worktree.snapshot())

    assert asyncio.run(work()) == []


def test_a_stack_holds_what_applying_each_patch_would_give(repo):
    async def work():
        scratch, base = await opened(repo)
        async with scratch.worktree(base) as worktree:
            (worktree.path / "old name.txt").rename(worktree.path / ' 新 "名"\n.txt')
            (worktree.path / "gone").unlink()
            (worktree.path / "run.sh").chmod(0o755)
            (worktree.path / "link").symlink_to("a.txt")
            write(worktree.path, {"gone/logo.bin": bytes(range(256)), "ids": f"{base}\n"})
            commits = [await scratch.commit(await worktree.snapshot(), base, "Odd")]
        commits += [await edited(scratch, base, {}), await edited(scratch, base, {"dos.txt": b"c\r\n"})]
        made = await g.stack(scratch, base, [(each, f"说明 {n}\n\nreset") for n, each in enumerate(commits)])
        tree = base
        for patch, tip in zip(await g.patches(scratch, commits), made, strict=True):
            assert (tree := await scratch.apply(patch, tree)) == await scratch.tree(tip)
        await g.create_branch(repo, "work", made[-1], scratch.folder)

    asyncio.run(work())
    assert git(repo, "log", "--format=%s", "main..work").splitlines() == ["说明 2", "说明 1", "说明 0"]


def test_the_exact_diff_applies_whatever_the_encoding(repo):
    async def work():
        scratch, base = await opened(repo)
        change = await edited(scratch, base, {"a.txt": LINES.encode() + "中文\n".encode("gbk"), "new": "中文\n"})
        diff = await scratch.exact_diff(base, change)
        assert "+中文" in diff and await scratch.apply(diff.encode(), base) == await scratch.tree(change)

    asyncio.run(work())


def test_worktrees_share_no_branches_or_stashes(repo):
    async def work():
        scratch, base = await opened(repo)
        async with scratch.worktree(base) as one, scratch.worktree(base) as two:
            for worktree, name in ((one, "a.txt"), (two, "gone")):
                write(worktree.path, {name: "changed"})
                git(worktree.path, "checkout", "-b", "work")
                git(worktree.path, "stash")
            git(one.path, "stash", "pop")
            git(one.path, "commit", "-am", "Mine")
            return await scratch.changed(base, await one.snapshot())

    assert asyncio.run(work()) == ["a.txt"]


def test_an_old_git_is_refused(repo, tmp_path, monkeypatch):
    write(tmp_path, {"bin/git": "#!/bin/sh\necho 'git version 2.9.5 (Apple Git-75)'\n"})
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(BadInput, match=r"git 2\.34 or later, and PATH has 2\.9\.5"):
        asyncio.run(g.toplevel(repo))


def test_a_partial_clone_works_once_it_has_the_files_of_head(repo, tmp_path):
    commit(repo, {"a.txt": "second\n", "far/b": "far away"})
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--sparse", repo.as_uri(), "partial")
    partial = tmp_path / "partial"

    async def work():
        scratch, base = await opened(partial)
        await g.create_branch(partial, "work", await edited(scratch, base, {"far/b": "near"}), scratch.folder)

    with pytest.raises(BadInput, match="sparse-checkout disable"):
        asyncio.run(work())
    git(partial, "sparse-checkout", "disable")
    git(partial, "sparse-checkout", "set", "elsewhere")
    asyncio.run(work())
    assert git(partial, "diff", "--name-only", "main", "work") == "far/b"


def test_sha256_a_detached_head_and_an_odd_name_work(tmp_path):
    git(tmp_path, "init", "--object-format=sha256", "repo")
    repo, name = tmp_path / "repo", 'Zoë "Z" #1; \\ 张'
    git(repo, "checkout", commit(repo, FILES))
    git(repo, "config", "user.name", name)

    async def work():
        scratch, base = await opened(repo)
        [tip] = await g.stack(scratch, base, [(await edited(scratch, base, {"x": "1"}), "Add x")])
        await g.create_branch(repo, "work", tip, scratch.folder)

    asyncio.run(work())
    assert git(repo, "log", "--format=%an: %s", "HEAD..work") == f"{name}: Add x"


def test_ignored_and_filtered_files_are_named(repo):
    commit(repo, {".gitignore": "build/\n*.log\n", ".gitattributes": "*.bin filter=crypt\nplain.bin -filter\n"})

    async def work():
        scratch, base = await opened(repo)
        async with scratch.worktree(base) as worktree:
            write(worktree.path, {"build/a/b": "", "new/x.log": "", "new/x": "", "only/__pycache__/x.pyc": ""})
            await worktree.snapshot()
            return await worktree.ignored(), await g.filtered(repo, ["a.txt", "新 的.bin", "plain.bin"])

    assert asyncio.run(work()) == (["build/", "new/x.log"], {"新 的.bin": "crypt"})


def test_the_users_filters_are_off_for_a_workers_own_git_too(repo, tmp_path, monkeypatch):
    commit(repo, {".gitattributes": "*.bin filter=big\n"})
    write(tmp_path, {"config": '[filter "big"]\nclean = echo pointer\nrequired = true\n'})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))

    async def work():
        scratch, base = await opened(repo)
        async with scratch.worktree(base) as worktree:
            write(worktree.path, {"new.bin": "content"})
            os.utime(worktree.path / "new.bin", (1, 1))  # so that the snapshot trusts the worker's index
            subprocess.run(["git", "add", "new.bin"], cwd=worktree.path, check=True)
            return await scratch.git("show", f"{await worktree.snapshot()}:new.bin")

    assert asyncio.run(work()) == b"content"


@pytest.mark.parametrize("rewritten", [1, 3])
def test_work_is_delivered_after_its_base_was_rewritten_and_collected(repo, rewritten):
    for number in range(rewritten):
        commit(repo, {"notes.txt": f"draft {number}\n"})

    async def work():
        scratch, base = await opened(repo)
        tip = await edited(scratch, base, {"new.txt": "new\n"})
        git(repo, "reset", "--quiet", "--hard", f"HEAD~{rewritten}")
        commit(repo, {"notes.txt": "final\n"})
        git(repo, "reflog", "expire", "--expire=now", "--all")
        git(repo, "gc", "--quiet", "--prune=now")
        with pytest.raises(g.GitError):
            await g.command.git(repo, "cat-file", "-e", base)
        await g.create_branch(repo, "late", tip, scratch.folder)

    asyncio.run(work())
    assert git(repo, "show", "late:notes.txt", "late:new.txt") == f"draft {rewritten - 1}\nnew"
    git(repo, "fsck", "--full")


def test_a_worktree_has_the_users_tags_and_nested_submodules(repo, tmp_path):
    allow = "-c", "protocol.file.allow=always", "submodule"
    inner, outer = make_repo(tmp_path / "inner", {"deep.py": "1"}), make_repo(tmp_path / "outer", {"lib.py": "1"})
    for parent, child in ((outer, inner), (repo, outer)):
        git(parent, *allow, "add", str(child), "sub")
        git(parent, "commit", "-m", "Add it")
    git(repo, *allow, "update", "--init", "--recursive")
    git(repo, "tag", "-am", "One", "v1.0", "HEAD~")

    async def work():
        scratch, base = await opened(repo)
        async with scratch.worktree(base) as worktree:
            assert git(worktree.path, "describe", "--dirty") == git(repo, "describe", "--dirty")
            assert (worktree.path / "sub/sub/deep.py").read_text() == "1" and await worktree.ignored() == []
            write(worktree.path, {"sub/sub/deep.py": "22"})
            assert await worktree.ignored() == ["sub/sub/deep.py"]

    asyncio.run(work())


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_files_have_their_content_and_new_ones_reach_the_users_store_on_approval(repo):
    git(repo, "lfs", "install", "--local")
    commit(repo, {".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "large", "far.bin": "not fetched"})
    next(each for each in repo.glob(".git/lfs/objects/*/*/*") if each.read_text() == "not fetched").unlink()
    before = fingerprint(repo)

    async def work():
        scratch, base = await opened(repo)
        async with scratch.worktree(base) as worktree:
            assert (worktree.path / "a.bin").read_text() == "large"
            assert (worktree.path / "far.bin").read_text().startswith("version https")
            write(worktree.path, {"new.bin": "larger"})
            tip = await scratch.commit(await worktree.snapshot(), base, "Add")
        assert await scratch.changed(base, tip) == ["new.bin"] and fingerprint(repo) == before
        await g.create_branch(repo, "work", tip, scratch.folder)

    asyncio.run(work())
    git(repo, "checkout", "work")
    assert (repo / "new.bin").read_text() == "larger" and "oid sha256" in git(repo, "show", "work:new.bin")


def test_a_reused_checkout_keeps_nothing_of_its_last_user(repo, monkeypatch):
    monkeypatch.setattr("signoff.tools.git.spares.SMALLEST_INDEX", 0)
    commit(repo, {"one/f": "1", "two/f": "2", "same/f": "3", ".gitignore": "*.log"})

    def content(root):
        files = (each for each in root.rglob("*") if each != root / ".git")
        return {each.relative_to(root): (each.stat().st_mode, each.is_file() and each.read_bytes()) for each in files}

    async def work():
        scratch, base = await opened(repo)
        async with scratch.worktree(base) as first:
            root, fresh, then = first.path, content(first.path), (first.path / "gone").stat()
            git(root, "update-index", "--skip-worktree", "gone")
            write(root, {"gone": "y", "x.log": "", "same/.git/config": "", "new/deep/file": ""})
            os.utime(root / "gone", ns=(then.st_atime_ns, then.st_mtime_ns))
            (root / "run.sh").chmod(0o755)
            (root / "a.txt").unlink()
            for old, new in (("one", "tmp"), ("two", "one"), ("tmp", "two")):
                (root / old).rename(root / new)
            inode = root.stat().st_ino
            assert not list(root.parent.glob("*.spare"))
        assert len(list(root.parent.glob("*.spare"))) == 1
        async with scratch.worktree(base) as second:
            assert (second.path.stat().st_ino, content(second.path)) == (inode, fresh)

    asyncio.run(work())
