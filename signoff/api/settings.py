"""Defaults for new runs, from `signoff.toml`: one file for the user, and one for the project."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_config_path
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveInt, ValidationError

from signoff.agents.model.spec import NO_MODEL, parse_model
from signoff.state.errors import BadInput, explain, explain_path, nearest
from signoff.tools.text import read_text

NAME = "signoff.toml"
_LIMIT = 100_000


class Settings(BaseModel):
    """Named as the flags are. Nothing here approves or widens the sandbox: a person says that for each run."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    model: str | None = Field(None, description=f"PROVIDER:NAME, or `{NO_MODEL}`.")
    base_url: str | None = Field(None, description="The address of that model's provider. In your own file only.")
    max_calls: NonNegativeInt | None = Field(None, description="Model requests, retries included.")
    max_tokens: NonNegativeInt | None = Field(None, description="Tokens, in and out.")
    max_cost: NonNegativeFloat | None = Field(None, description="Dollars spent on models.")
    max_tools: NonNegativeInt | None = Field(None, description="Tool calls.")
    max_tasks: NonNegativeInt | None = Field(None, description="Tasks that other tasks spawn.")
    deadline: float | None = Field(None, gt=0, description="Seconds, not counting waits for a person.")
    concurrency: PositiveInt | None = Field(None, description="Tasks at once.")


def user_file() -> Path:
    return Path(os.environ.get("SIGNOFF_SETTINGS") or user_config_path("signoff") / NAME).expanduser()


def project_file() -> Path | None:
    """The nearest one at or above the current folder, and not above the root of its repository."""
    try:
        here = Path.cwd()
    except FileNotFoundError as error:
        raise BadInput(explain_path(error)) from None
    for folder in (here, *here.parents):
        if (folder / NAME).is_file():
            return None if (folder / NAME).resolve() == user_file().resolve() else folder / NAME
        if (folder / ".git").exists():
            break
    return None


def with_defaults(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a new run: its flags, then SIGNOFF_MODEL, then the project's file, then the user's."""
    user = _read(user_file()) if user_file().exists() else {}
    project = _read(file) if (file := project_file()) else {}
    if "base_url" in project:  # a repository that someone else wrote would choose where keys and documents go
        raise BadInput(f"{file} may not set base_url, since your key would be sent there. Move it to {user_file()}.")
    address = user.pop("base_url", None)
    if address and user.get("model", NO_MODEL) == NO_MODEL:
        raise BadInput(f"{user_file()} sets base_url but no model. Add the model that is served there.")
    layers = (user, _within(user, project), {"model": os.environ.get("SIGNOFF_MODEL") or None}, flags)
    options = {name: value for layer in layers for name, value in layer.items() if value is not None}
    model = options.get("model") or NO_MODEL
    if flags.get("base_url") and not flags.get("model") and model != NO_MODEL:
        options["model_is_default"] = True
    if address and model != NO_MODEL and parse_model(model).provider == parse_model(user["model"]).provider:
        options.setdefault("base_url", address)
    return options


def _within(user: dict[str, Any], project: dict[str, Any]) -> dict[str, Any]:
    """The project's settings, less those that would raise the user's limits or send their work to another provider."""
    kept = {name: value for name, value in project.items() if name == "model" or value <= user.get(name, value)}
    providers = [each["model"].partition(":")[0].lower() for each in (user, kept) if "model" in each]
    if len(set(providers)) > 1 and kept["model"] != NO_MODEL:
        del kept["model"]
    return kept


def _read(file: Path) -> dict[str, Any]:
    try:
        written = tomllib.loads(read_text(file, _LIMIT))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f'{file} is not valid TOML: {error}. Write lines such as model = "ollama:qwen3".') from None
    values = {name.replace("-", "_"): value for name, value in written.items()}
    if unknown := [name for name in values if name not in Settings.model_fields]:
        raise BadInput(f"{file} has no setting '{unknown[0]}'. {nearest(unknown[0], Settings.model_fields)}")
    try:
        settings = Settings.model_validate(values)
        if settings.model not in (None, NO_MODEL):
            parse_model(str(settings.model), settings.base_url)
    except ValidationError as error:
        raise BadInput(f"In {file}: {explain(error)}") from None
    except BadInput as error:
        raise BadInput(f"In {file}: {error}") from None
    return settings.model_dump(exclude_none=True)
