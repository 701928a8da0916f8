"""The example teams, which a wheel carries as `signoff_examples`, and copying one to start from."""

import re
from importlib.util import find_spec
from pathlib import Path

from signoff.state.errors import BadInput, nearest


def _folder() -> Path:
    spec = find_spec("signoff_examples")
    if not spec or not spec.submodule_search_locations:
        raise BadInput("The examples are missing from this installation. Install signoff again.")
    return Path(spec.submodule_search_locations[0])


def descriptions() -> dict[str, str]:
    texts = {file.stem: file.read_text(encoding="utf-8") for file in sorted(_folder().glob("*.yaml"))}
    return {name: re.findall(r"(?m)^description: (.*)", text)[0] for name, text in texts.items()}


def copy(name: str, target: Path) -> list[Path]:
    """The example's team file, which comes first, and all that it uses. No other content is replaced."""
    if name not in descriptions():
        raise BadInput(f"There is no example '{name}'. {nearest(name, descriptions())}")
    source = _folder()
    files, text = [source / f"{name}.yaml"], (source / f"{name}.yaml").read_text(encoding="utf-8")
    files += [source / member for member in re.findall(r"team: (\w+\.yaml)", text)]
    if len(files) > 1 or "agents.py" in text:
        files.append(source / "agents.py")
    copies = {target / file.relative_to(source): file.read_bytes() for file in [*files, *source.glob("tickets/*")]}
    for path, content in copies.items():
        if path.is_symlink() or (path.exists() and path.read_bytes() != content):
            raise BadInput(f"{path} exists, so nothing was written. Name another folder: signoff init {name} my-team")
    for path, content in copies.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return list(copies)
