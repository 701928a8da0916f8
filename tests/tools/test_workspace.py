import pytest

from signoff.state.errors import BadInput, Denied
from signoff.tools import workspace
from signoff.tools.workspace import Workspace
from tests.support.repos import write


@pytest.fixture
def space(tmp_path):
    write(tmp_path, {"outside.txt": "private", "root/src/a.py": "x = 1\ny = 1\n", "root/b.md": "b", "root/.git/x": ""})
    (tmp_path / "root/src/out").symlink_to(tmp_path)
    (tmp_path / "root/src/leak.txt").symlink_to(tmp_path / "outside.txt")
    (tmp_path / "root/src/alias.md").symlink_to("../b.md")
    return Workspace(tmp_path / "root", ["src"])


@pytest.mark.parametrize("path", ["../outside.txt", "src/out/outside.txt", "src/leak.txt", ".git/x", "src/.GIT/x"])
def test_no_tool_leaves_the_root(space, path):
    for use in (space.read_file, lambda p: space.write_file(p, "x"), lambda p: space.edit_file(p, "private", "x")):
        with pytest.raises(Denied):
            use(path)
    assert space.search("private").startswith("No line")
    assert (space.root.parent / "outside.txt").read_text() == "private"


def test_only_writable_paths_change(space):
    for use in (
        lambda: space.write_file("b.md", "x"),
        lambda: space.write_file("src/alias.md", "x"),
        lambda: space.delete_file("src/../b.md"),
        lambda: space.move_file("src/a.py", "a.py"),
    ):
        with pytest.raises(Denied, match="may write src"):
            use()
    space.delete_file("src/leak.txt")
    space.write_file("src/新 的/c.py", "c\n")
    space.move_file("src/a.py", "src/d.py")
    assert space.list_files("*.py") == "src/d.py\nsrc/新 的/c.py"
    assert (space.root.parent / "outside.txt").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_an_edit_keeps_encoding_and_line_ends(space, encoding):
    text = "# 这是一个用来计算订单总价的模块\r\na = 1\r\nb = 2\r\n"
    write(space.root, {"src/c.py": text.encode(encoding)})
    assert "2\ta = 1\n3\tb = 2" in space.read_file("src/c.py")
    assert space.search("^b = 2$") == "src/c.py:3: b = 2"
    assert space.search("订单").startswith("src/c.py:1:")
    space.edit_file("src/c.py", "a = 1\nb = 2", "a = 3\nb = 4")
    space.edit_file("src/c.py", "总价", "税费")
    text = text.replace("总价", "税费")
    assert (space.root / "src/c.py").read_bytes() == text.replace("1", "3").replace("2", "4").encode(encoding)


def test_errors_say_what_to_do(space):
    write(space.root, {"src/latin.py": "café = 1".encode("cp1252")})
    with pytest.raises(BadInput, match="cannot hold"):
        space.edit_file("src/latin.py", "café", "咖啡")
    assert space.read_file("src/latin.py") == "1\tcafé = 1"
    with pytest.raises(BadInput, match="occurs 2 times"):
        space.edit_file("src/a.py", "= 1", "= 2")
    with pytest.raises(BadInput, match="Line 2 is close"):
        space.edit_file("src/a.py", "y  = 1", "y = 2")
    with pytest.raises(BadInput, match=r"Close: src/a\.py"):
        space.read_file("a.py")
    with pytest.raises(BadInput, match="not a regular expression"):
        space.search("f(")


def test_output_and_time_are_bounded(space, monkeypatch):
    write(space.root, {"big.txt": ("a" * 3000 + "!\n") * 500})
    assert len(space.read_file("big.txt")) < 30_000
    assert "Continue with start=" in space.read_file("big.txt")
    assert space.search("a").endswith("Narrow the pattern or the glob.]")
    monkeypatch.setattr(workspace, "SEARCH_SECONDS", 0.05)
    with pytest.raises(BadInput, match="Simplify"):
        space.search("^(a|aa)+$")
