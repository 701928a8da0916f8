"""The base of what users write by hand, whose errors say where they are and what was meant."""

import re
from typing import Annotated, Any, get_origin

from pydantic import AfterValidator, BeforeValidator, ConfigDict, TypeAdapter, WithJsonSchema, model_validator
from pydantic_core import PydanticCustomError

from signoff.state.commands import shell_words
from signoff.state.contract import Contract
from signoff.state.errors import nearest
from signoff.state.live import is_live

Place = tuple[str | int, ...]
"""The keys that lead to a value in a file."""

MAX_COMMAND = 100_000
_TEMPLATE = re.compile(r"\{\{.{0,1000}?\}\}|\{%.{0,1000}?%\}", re.DOTALL)
_MISPLACED = {"paths": "It belongs to a task of a plan, which `signoff change --plan` checks and runs."}
SYNONYMS = {
    "needs": ("depends_on", "after", "requires", "dependencies"),
    "instructions": ("prompt", "system_prompt"),
    "goal": ("prompt", "description"),
    "when": ("if", "condition", "routes"),
    "tasks": ("steps", "jobs", "workflow", "parallel"),
    "command": ("cmd", "run", "script", "args"),
    "choices": ("options", "enum"),
    "concurrency": ("max_concurrent",),
    "on_failure": ("failure_mode",),
    "for_each": ("source", "matrix"),
    "check": ("validator",),
    "max": ("max_iterations",),
    "cost": ("budget_usd",),
    "deadline": ("timeout", "timeout_seconds"),
    "mcpServers": ("mcp_servers",),
}
"""What other tools call a key."""


def fault(message: str, *at: str | int) -> PydanticCustomError:
    """An error at a path below the value that is being validated."""
    return PydanticCustomError("spec", "{message}", {"message": message, "at": at})


class Spec(Contract):
    model_config = ConfigDict(use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        """A key may be in any letter case, and one with no value is as good as absent."""
        if isinstance(data, cls):
            return data
        if not isinstance(data, dict):
            raise fault(f"This must be a mapping, with keys such as {', '.join(list(cls.model_fields)[:3])}.")
        fields = {}
        for key, value in data.items():
            if (name := cls._field_for(str(key))) in fields:
                raise fault(f"The key '{name}' appears twice. Remove one.", key)
            fields[name] = value
        return {name: value for name, value in fields.items() if value is not None}

    @classmethod
    def _field_for(cls, key: str) -> str:
        names = cls.model_fields
        if key in names:
            return key
        for name in names:
            if name.lower() == key.lower():
                return name
        meant = next((name for name in names if key in SYNONYMS.get(name, ())), None)
        hint = f"Did you mean '{meant}'?" if meant else nearest(key, names)
        raise fault(f"Unknown key '{key}'. {_MISPLACED.get(key, hint)}", key)

    def has(self, key: str) -> bool:
        """Whether the key holds anything but its default."""
        return bool(getattr(self, key) != type(self).model_fields[key].default)

    def one_of(self, *keys: str) -> str:
        """The one of these keys that is given."""
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) != 1:
            found = f", not {' and '.join(given)}" if given else ""
            raise fault(f"Give exactly one of {', '.join(keys)}{found}.", *given[1:2])
        return given[0]

    def only_if(self, fits: object, owner: str, *keys: str) -> None:
        """Refuse keys that would do nothing here."""
        for key in keys:
            if not fits and self.has(key):
                raise fault(f"Only {owner} can have `{key}`.", key)


def _words(command: Any) -> list[str]:
    if isinstance(command, str) and command.strip():
        return _split(command)
    if isinstance(command, list | tuple) and command and not any(isinstance(word, dict | list) for word in command):
        return ["null" if word is None else str(word) for word in command]
    raise fault("A command is a string, or a list of words. In a list, put quotes around a word with {{ }}.")


def _split(command: str) -> list[str]:
    """A string is split before its templates are filled, so a value stays one argument whatever it holds."""
    if len(command) > MAX_COMMAND or "\0" in command:
        raise fault(f"The limit of a command is {MAX_COMMAND:,} characters, none of them NUL. Put it in a script.")
    try:
        words = shell_words(_TEMPLATE.sub("\0", command))
    except ValueError as error:
        raise fault(f"Cannot split this command: {error}. Check its quotes, or write it as a list.") from None
    templates = iter(_TEMPLATE.findall(command))
    return [re.sub("\0", lambda _: next(templates), word) for word in words]


def _command_or_function(check: Any) -> Any:
    return check if callable(check) or is_live(check) else _words(check)


def _json_schema(value: Any) -> Any:
    if isinstance(value, type) or get_origin(value):
        return TypeAdapter(value).json_schema()
    if not isinstance(value, dict):
        raise fault("This must be a JSON Schema, as in {type: string}.")
    has_fields = value.keys() & {"properties", "required"}
    return {"type": "object"} | value if has_fields else value  # with no type, any text would fit


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def switch(model: type[Spec]) -> BeforeValidator:
    """Lets `true` stand for the model with every default."""

    def expand(value: Any) -> Any:
        if isinstance(value, bool):
            return {} if value else None
        return value

    return BeforeValidator(expand, json_schema_input_type=model | bool | None)


_WORDS = WithJsonSchema({"type": ["string", "array"], "items": {"type": ["string", "number", "boolean"]}})

AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
OneOrMany = BeforeValidator(_listed, json_schema_input_type=str | list[str])
Command = Annotated[list[str], BeforeValidator(_words), _WORDS]
Check = Annotated[Any, BeforeValidator(_command_or_function), _WORDS]
"""A command, or in Python a function."""
Names = Annotated[list[str], OneOrMany, AfterValidator(lambda names: list(dict.fromkeys(names))), _WORDS]
Schema = Annotated[Any, BeforeValidator(_json_schema), WithJsonSchema({"type": "object"})]
"""A JSON Schema, or in Python any type that pydantic knows."""
Reference = Annotated[Any, WithJsonSchema({"type": "string"})]
"""In a file, `path.py:name` or `module:name`. In Python, the object itself."""
