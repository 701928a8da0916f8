"""Make a git repository of the package, in which the second commit after the tag v1.0 plants a bug."""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
COMMITS = [
    ("Start on 1.1", "pyproject.toml", 'version = "1.0"', 'version = "1.1.dev0"'),
    ("Tidy the rounding", "splitbill/money.py", "[: cents - sum(shares)]", "[1 : cents - sum(shares)]"),
    ("Say what a weight is", "splitbill/group.py", "paid for all.", "paid for all. A weight of 2 is a double share."),
]


def make_repo(repo: Path) -> Path:
    def git(*arguments: str) -> None:
        author = ["-c", "user.name=Example", "-c", "user.email=example@example.com"]
        unsigned = ["-c", "commit.gpgsign=false", "-c", "tag.gpgsign=false"]
        subprocess.run(["git", *author, *unsigned, *arguments], cwd=repo, check=True)

    shutil.copytree(HERE / "package", repo, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(HERE / "team", repo / "team", ignore=shutil.ignore_patterns("__pycache__"))
    (repo / ".gitignore").write_text("__pycache__/\n")
    git("init", "-q", "-b", "main")
    git("add", ".")
    git("commit", "-qm", "Release 1.0")
    git("tag", "v1.0")
    for message, name, old, new in COMMITS:
        (repo / name).write_text((repo / name).read_text().replace(old, new))
        git("commit", "-qam", message)
    return repo


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("Name a folder that does not exist yet: python make_repo.py /tmp/splitbill")
    print(make_repo(Path(sys.argv[1])))
