"""`conda.py FOLDER PACKAGE...` adds conda-forge's packages to the folder, and keeps those that it has."""

import asyncio
import sys
from pathlib import Path

from rattler import PrefixRecord, VirtualPackage, install, solve


async def add(folder: Path, packages: list[str]) -> None:
    present = [PrefixRecord.from_path(path) for path in folder.glob("conda-meta/*.json")]
    wanted = [*packages, *(record.name.normalized for record in present)]
    records = await solve(["conda-forge"], wanted, locked_packages=present, virtual_packages=VirtualPackage.detect())
    await install(records, folder, cache_dir=folder.with_name("conda-packages"), show_progress=False)


if __name__ == "__main__":
    asyncio.run(add(Path(sys.argv[1]), sys.argv[2:]))
