"""An MCP server, as in the usual `mcpServers` JSON. The docstrings of fields become the JSON Schema's help."""

import json
import operator
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator
from pydantic.json_schema import SkipJsonSchema

from signoff.state.spec import Names, Spec, fault

Text = Annotated[str, BeforeValidator(lambda value: json.dumps(value) if isinstance(value, bool) else value)]

OTHER_NAMES = {
    **dict.fromkeys(("serverurl", "httpurl"), "url"),
    **dict.fromkeys(("includetools", "enabledtools", "enabled_tools"), "tools"),
    **dict.fromkeys(("excludetools", "disabled_tools"), "disabledTools"),
}
"""What other programs call a key, in lower case."""


class McpServer(Spec):
    """A source of tools for model agents. Any text in it may hold ${VAR} or ${VAR:-default}.

    A variable's value is never stored. Of a file with a written-out key, a run stores only the path and a digest, so
    the file must stay in place. A team that is defined in Python may not hold such a key.

    A run keeps each server's list of tools until it is revised, so a tool cannot change between approval and call. A
    request that met HTTP 408 or 429 is sent up to three times, and a server that died is started again.
    """

    command: str | None = None
    """The program, which speaks MCP on its standard streams. It runs with your rights."""
    args: list[Text] = []
    env: dict[str, Text] = {}
    """Of your own environment, the program gets only PATH, HOME and the like."""
    envFile: str | None = Field(None, exclude_if=operator.not_)
    """A file of NAME=VALUE lines, which are added to `env`."""
    cwd: str | None = None
    """Default: the folder of the file that names the server."""
    url: str | None = None
    """A streamable HTTP endpoint."""
    headers: dict[str, Text] = {}
    type: str | None = None
    """Not needed: `command` means stdio, and `url` means streamable HTTP."""
    tools: Names = ["*"]
    """The tools that agents may have. `*` matches any text."""
    disabledTools: Names = Field([], exclude_if=operator.not_)
    """The tools that agents may not have."""
    readOnly: bool | Literal["hinted"] | Names = False
    """The tools that you trust to change nothing: names, true for all, or `hinted` for those that the server marks so.
    Any other needs the permission `write`, and a person approves each call."""
    timeout: PositiveFloat = 120
    """Seconds for one call."""
    disabled: bool = False
    file: SkipJsonSchema[str | None] = None
    """A run stores this in place of a server that may hold keys: where to read it, and its `digest` at the start."""
    digest: SkipJsonSchema[str | None] = None

    @classmethod
    def _field_for(cls, key: str) -> str:
        return super()._field_for(OTHER_NAMES.get(key.lower(), key))

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if not self.file:
            self.one_of("command", "url")
        if self.url and (self.args or self.env or self.envFile):
            raise fault("A server with a `url` takes `headers`, and no `args` or `env`.", "url")
        return self

    def offers(self, tool: str) -> bool:
        allowed, disabled = (
            any(fnmatchcase(tool, each) for each in names) for names in (self.tools, self.disabledTools)
        )
        return allowed and not disabled

    def trusts(self, tool: str, hinted: bool) -> bool:
        """Whether the user's configuration says that the tool only reads. The server's own word is not enough."""
        if isinstance(self.readOnly, list):
            return any(fnmatchcase(tool, pattern) for pattern in self.readOnly)
        return hinted if self.readOnly == "hinted" else self.readOnly


def _from_path(value: Any) -> Any:
    return {"*": {"file": value}} if isinstance(value, str) else value


McpServers = Annotated[
    dict[str, McpServer], BeforeValidator(_from_path, json_schema_input_type=dict[str, McpServer] | str)
]
"""By name. A path stands for all the servers of that file, under the name `*`, until the team is loaded."""
