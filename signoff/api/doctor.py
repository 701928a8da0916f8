"""What works on this machine. Each check uses the real part, and a failure names the step that fixes it."""

import io
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple

from signoff.agents.model.spec import PROVIDERS, base_url_for
from signoff.api import settings
from signoff.api.client import Client, options_from
from signoff.state.errors import BadInput, describe, explain_path
from signoff.state.runs import Options
from signoff.state.sandbox import NoSandbox, SandboxOptions
from signoff.tools.secrets import without_keys

EXTRAS = {
    "serve": "starlette",
    "mcp": "mcp",
    "a2a": "a2a",
    "postgres": "procrastinate",
    "anthropic": "langchain_anthropic",
    "notebook": "ipywidgets",
    "eval": "matplotlib",
    "tavily": "tavily",
}
"""Each extra, and a module that only it installs."""
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PROBE = {
    "name": "report_number",
    "description": "Report a number.",
    "parameters": {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]},
}


class Check(NamedTuple):
    name: str
    status: Literal["ok", "off", "failed"]
    """`off` is an optional part that is not set up."""
    detail: str


class _Off(Exception):
    pass


async def examine(flags: Mapping[str, Any]) -> AsyncIterator[Check]:
    """The model is sent one short request. The local models are downloaded if they are missing."""
    checks: dict[str, Callable[[], Awaitable[str]]] = {
        "settings": _settings,
        "database": _database,
        "git": _git,
        "sandbox": _sandbox,
        "local models": _local_models,
        "OCR": _ocr,
        "extras": _extras,
        "keys": _keys,
        "model": partial(_model, flags),
    }
    for name, check in checks.items():
        try:
            yield Check(name, "ok", await check())
        except _Off as off:
            yield Check(name, "off", str(off))
        except Exception as error:  # one broken part must not hide the others
            cause = explain_path(error) if isinstance(error, OSError) else describe(error)
            yield Check(name, "failed", without_keys(cause))


async def _settings() -> str:
    values = ", ".join(f"{name} = {value}" for name, value in settings.with_defaults({}).items())
    if files := [str(file) for file in (settings.project_file(), settings.user_file()) if file and file.exists()]:
        return f"{' and '.join(files)}: {values or 'nothing is set'}."
    raise _Off(f"Defaults for the model and limits can go in ./{settings.NAME} or {settings.user_file()}.")


async def _database() -> str:
    with closing(Client()) as client, tempfile.TemporaryFile(dir=client.home):
        place = "PostgreSQL, named by SIGNOFF_DB" if os.environ.get("SIGNOFF_DB") else f"SQLite in {client.home}"
        return f"{place}. Runs: {len(client.ledger.runs.all())}."


async def _git() -> str:
    from signoff.tools import process

    if not shutil.which("git"):
        raise BadInput("debug and change need git, which is not on PATH. Install it: sudo apt install git")
    return (await process.run(["git", "--version"], cwd=Path.home())).stdout.decode().strip()


async def _sandbox() -> str:
    from signoff.tools.sandbox import confine

    try:
        await confine.require(SandboxOptions())
    except NoSandbox as error:
        fix = " On Ubuntu, run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        raise BadInput(f"{error}{fix if _APPARMOR.exists() else ''}") from None
    return "A confined command ran."


async def _local_models() -> str:
    from signoff.tools.retrieval.encoder import fetch_english, load_encoder

    if os.environ.get("SIGNOFF_ENCODER") == "off":
        raise _Off("Research matches words only. To match meaning too, unset SIGNOFF_ENCODER.")
    if problem := fetch_english() or load_encoder()[1]:
        raise BadInput(problem)
    return "Those for English are downloaded, and the encoder loads. Other languages fetch theirs when first used."


async def _ocr() -> str:
    from PIL import Image, ImageDraw

    from signoff.tools.documents.ocr import read_image

    image, file, sample = Image.new("RGB", (640, 160), "white"), io.BytesIO(), "Invoice 2048"
    ImageDraw.Draw(image).text((40, 50), sample, fill="black", font_size=48)
    image.save(file, "PNG")
    text = read_image(file.getvalue(), "sample").pages[0].text
    if sample.replace(" ", "") not in text.replace(" ", ""):
        raise BadInput(f"It read '{sample}' as '{text}'. Run: pip install --force-reinstall rapidocr")
    return "It read a sample image."


async def _extras() -> str:
    if missing := [extra for extra, module in EXTRAS.items() if not find_spec(module)]:
        raise _Off(f'Not installed: {", ".join(missing)}. In your clone, run: pip install ".[all]"')
    return "All are installed."


async def _keys() -> str:
    names = {provider.key or "" for provider in PROVIDERS.values()}
    names |= {"AZURE_OPENAI_API_KEY", "GOOGLE_API_KEY", "TAVILY_API_KEY", "LANGSMITH_API_KEY"}
    if present := sorted(name for name in names if os.environ.get(name, "").strip()):
        return f"Set: {', '.join(present)}."
    raise _Off("None is set. A hosted model needs its provider's, such as OPENAI_API_KEY.")


async def _model(flags: Mapping[str, Any]) -> str:
    options = options_from(Options(), settings.with_defaults(flags))
    if not options.model:
        raise _Off("None is set, so signoff works without. To try one: signoff doctor --model ollama:qwen3")
    from langchain_core.messages import HumanMessage

    from signoff.agents.model.client import Arrival, connect
    from signoff.agents.model.provider_errors import Fault

    client = connect(options.model, base_url_for(options.model, options))
    request = [HumanMessage("Call report_number with the number 42. Write nothing else.")]
    try:
        reply = await client.send(request, [{"type": "function", "function": _PROBE}], client.shortest_reply, Arrival())
    except Exception as error:  # each provider has its own types
        raise Fault(error, client).explained() from None
    if not any(call["name"] == _PROBE["name"] for call in reply.tool_calls):
        raise BadInput(
            f"{client.spec} answers, but did not call the tool that it was asked to. "
            "Choose a model that can call tools, or start llama.cpp's server with --jinja."
        )
    return f"{client.spec} answers and calls tools."
