"""What a remote caller may ask for. A field or option that is not named here is refused."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from signoff.api.client import Client, Fields
from signoff.graphs import registry
from signoff.runtime.permissions import Permissions
from signoff.serve.background import load_team
from signoff.state.errors import BadInput, explain, nearest
from signoff.state.request import Flag, TeamRequest
from signoff.state.runs import ALLOWANCE, Options, PauseKind
from signoff.state.stages import ROUTED
from signoff.state.teamfile import Input
from signoff.tools import git
from signoff.tools.concurrency import in_thread

LIMITS = ("max_calls", "max_tokens", "max_cost", "max_tools", "max_tasks", "deadline", "concurrency")
_FLAG = re.compile(r"--[\w-]+")


@dataclass(frozen=True)
class Grants(Permissions):
    options: Mapping[str, Any] = field(default_factory=dict)
    """The operator's model and limits. A caller can lower a limit, and nothing else."""
    all_runs: bool = False
    """An MCP caller may see every run in the data folder, wherever its files lie."""

    def fields(self, kind: str) -> list[str]:
        """The fields of a team's request that a caller may set. With none, the team is not offered."""
        request = registry.request(kind)
        flags = request.flags()
        reads_pages = self.allows("network") and any(flag.names == "sources" for flag in flags.values())
        offered = (self.roots or reads_pages) and self.allows(request.needs)
        if not (offered or (kind in ("team", ROUTED) and self.teams)):
            return []
        return [name for name, flag in flags.items() if self.allows(flag.needs)]

    def help(self, kind: str) -> dict[str, str]:
        """What each of `fields` means, to a caller that has no command line."""
        flags = registry.request(kind).flags()
        fields = {f"--{flag.name or name}".replace("_", "-"): f"`{name}`" for name, flag in flags.items()}
        texts = {name: flags[name].help for name in self.fields(kind)}
        return {name: _FLAG.sub(lambda found: fields.get(found[0], found[0]), text) for name, text in texts.items()}

    def check_decision(self, kind: PauseKind) -> None:
        """Anyone who may start a run may answer its questions."""
        if kind != "question":
            self._require("approve", "Settling an approval, or an effect that is in doubt,")

    async def start(self, client: Client, kind: str, fields: Fields, options: Fields, key: str | None = None) -> str:
        """A new run's id, if all that the caller asks for is granted. The run is not yet driven."""
        await load_team(kind)
        request = await in_thread(self._request, kind, _given(fields))
        for name, flag in registry.request(kind).flags().items():
            if flag.names == "repo" and request.get(name):
                self.path(await git.toplevel(Path(request[name])))  # a team reads the whole repository
        settings = self._options(options, self._own_limits(kind, request)) | {"granted": self.stored()}
        return await client.create(kind, request, settings, key)

    def covers(self, kind: str, request: Fields) -> bool:
        """Whether a run's stored request names files or pages, and only such as a caller could name."""
        if kind == ROUTED:  # its supervisor may have read any of the person's runs
            return False
        if self.vouches(request):
            return True
        flags = registry.request(kind).flags()
        named = {name: value for name, value in _given(request).items() if name in flags and flags[name].names}
        try:
            for name, value in named.items():
                self._confined(flags[name], value)
        except BadInput:
            return False
        return bool(named)

    def _own_limits(self, kind: str, request: Fields) -> dict[str, Any]:
        """Those in a team file of the operator's."""
        if not self.vouches(request):
            return {}
        from signoff.teamfiles import loading

        loaded = registry.request(kind)().model_copy(update={"team": loading.load(Path(request["file"]))})
        return _given(registry.team(kind).flags(loaded))

    def _check_fields(self, kind: str, fields: Fields) -> None:
        model = registry.request(kind)
        flags = model.flags()
        if not (allowed := self.fields(kind)):
            how = "--root DIR" + (f" and --allow {model.needs}" if model.needs else "")
            raise BadInput(f"This server does not offer the team '{kind}'. Its operator can, with {how}.")
        for name, value in fields.items():
            if name not in flags:
                raise BadInput(f"The team '{kind}' takes no `{name}`. {nearest(name, allowed)}")
            if value is not False:
                self.require_for(name, flags[name], value)

    def _request(self, kind: str, fields: dict[str, Any]) -> dict[str, Any]:
        """The caller's fields, validated, with each path made real and confined."""
        self._check_fields(kind, fields)
        model = registry.request(kind)
        flags = model.flags()
        if kind != ROUTED and not any(_finds_sources(flags[name]) for name, value in fields.items() if value):
            fields = fields | self._all_roots(model)
        repos = {name for name, flag in flags.items() if flag.names == "repo"}  # their default is a path too
        try:
            request = model.model_validate(fields).model_dump(mode="json", include={*fields, *repos})
        except ValidationError as error:
            raise BadInput(explain(error)) from None
        if self.vouches(request):
            return request
        if not self.may_start(model):
            self._require(model.needs, "Starting a team file that the operator did not name with --team")
        return {name: self._confined(flags[name], value) for name, value in _given(request).items()}

    def _all_roots(self, model: type[TeamRequest]) -> dict[str, Any]:
        """A team that is told of no source reads the roots."""
        for name, flag in model.flags().items():
            if self.roots and flag.names == "sources" and model.model_fields[name].annotation == list[str]:
                return {name: [str(root) for root in self.roots]}
        return {}

    def _options(self, asked: Fields, own_limits: Fields) -> dict[str, Any]:
        """The operator's options, with the limits that the caller lowers."""
        options = dict(self.options)
        ceilings = {"concurrency": Options().concurrency, **own_limits, **self.options}
        for name, value in asked.items():
            if value is None or (name, value) == ("yes", False):
                continue
            if name == "yes":
                self._require("approve", "`yes`")
            elif name not in LIMITS:
                raise BadInput(f"A caller cannot set the option '{name}'. {nearest(name, LIMITS)}")
            elif not isinstance(value, int | float):
                raise BadInput(f"The option '{name}' takes a number.")
            options[name] = min(ceilings[name], value) if name in ceilings else value
        if _limits_spending(options) and not _limits_spending(ceilings):
            # A limit takes the place of the default allowance, so a caller's own must not pass that.
            calls = options.get("max_calls")
            options["max_calls"] = ALLOWANCE["calls"] if calls is None else min(calls, ALLOWANCE["calls"])
            if options.get("max_cost"):
                options["max_cost"] = min(options["max_cost"], ALLOWANCE["cost"])
        return options


def _limits_spending(options: Fields) -> bool:
    return any(options.get(name) is not None for name in ("max_calls", "max_tokens", "max_cost"))


def described(spec: Input) -> str:
    """An input of a team file, for a caller."""
    facts = [spec.kind, *(["required"] if spec.is_required else [])]
    if spec.choices:
        facts.append(f"one of {json.dumps(spec.choices, ensure_ascii=False)}")
    if spec.default is not None:
        facts.append(f"default {json.dumps(spec.default, ensure_ascii=False)}")
    return f"{spec.description} ({', '.join(facts)})".strip()


def _finds_sources(flag: Flag) -> bool:
    """It names them, or it is a switch to search the web."""
    return flag.names in ("sources", "grid") or (flag.needs == "network" and not flag.metavar)


def _given(fields: Fields) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
