"""JSON schemas as a model sees them, and reading a structured answer out of its reply.

The answer is a call to one more tool. Every provider that can call tools supports that, and it is never forced, since
some models refuse a forced choice. JSON written as plain text, as small models tend to, is accepted as well,
unless it may only be something that the model quotes.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from langchain_core.utils.json_schema import dereference_refs
from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from referencing.jsonschema import DRAFT202012

from signoff.tools import schemas

ANSWER_TOOL = "submit_answer"
_WRAPPED = re.compile(r"(?:```(?:json)?|<tool_call>)(.*)(?:```|</tool_call>)", re.DOTALL)
_END_OF_REASONING = re.compile(r"[<\[]/[\w:]{0,20}(think|thought|reason|analysis|scratch)", re.IGNORECASE)
_NOT_AT_THE_TOP = ("oneOf", "anyOf", "allOf", "not", "enum", "const")

Schema = dict[str, Any]


class Mismatch(ValueError):
    """A value does not fit its schema. The message is written for the model."""

    @classmethod
    def of(cls, error: ValidationError) -> "Mismatch":
        return cls(_listed((each["loc"], each["msg"]) for each in error.errors()))


class Verdict(BaseModel):
    """An answer that passes or stops someone's work. Each field that decides is required, so none passes by default.

    As text it must be the whole reply, because prose beside it may say the opposite.
    """


class Untitled(GenerateJsonSchema):
    """Pydantic repeats each field's name as its title, which costs tokens in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def offer(name: str, description: str, schema: Schema) -> dict[str, Any]:
    """A tool's definition, in the part of JSON Schema that providers take. Calls are held to the whole schema."""
    parameters: Schema = {"properties": {}} | _inlined(schema) | {"type": "object"}
    _give_arrays_items(parameters)
    if rules := {key: parameters.pop(key) for key in _NOT_AT_THE_TOP if key in parameters}:
        description += f"\nThe arguments must also fit this JSON schema: {json.dumps(rules, ensure_ascii=False)}"
    function = {"name": name, "description": description.strip() or name, "parameters": parameters}
    return {"type": "function", "function": function}


def _give_arrays_items(schema: Any) -> None:
    """OpenAI refuses an array that says nothing of its items."""
    if isinstance(schema, dict):
        if "array" in schema.get("type", ""):
            schema.setdefault("items", {})
        for inner in DRAFT202012.subresources_of(schema):
            _give_arrays_items(inner)


def match(value: Any, schema: Schema) -> None:
    if problems := _listed(schemas.problems(schema, value)):
        raise Mismatch(problems)


@dataclass
class AnswerFormat:
    shape: type[BaseModel] | Schema

    def __post_init__(self) -> None:
        whole = self.shape if isinstance(self.shape, dict) else self.shape.model_json_schema(schema_generator=Untitled)
        schemas.check(whole, "the answer")
        self.schema = _inlined(whole)
        self.is_object = self.schema.get("type") == "object"
        """A tool's arguments are always an object, so any other answer is the one argument `answer`."""

    def tool(self) -> dict[str, Any]:
        schema = dict(self.schema)
        description = f"Give your final answer, which ends your work. {schema.pop('description', '')}"
        arguments = schema if self.is_object else {"properties": {"answer": schema}, "required": ["answer"]}
        return offer(ANSWER_TOOL, description.strip(), arguments)

    def from_call(self, arguments: dict[str, Any]) -> Any:
        if self.is_object:
            return arguments
        if "answer" not in arguments:
            raise Mismatch("- answer: This argument is required.")
        return arguments["answer"]

    def from_text(self, text: str) -> Any:
        wrapped = _WRAPPED.search(text)
        is_verdict = isinstance(self.shape, type) and issubclass(self.shape, Verdict)
        fields = self.schema.get("properties")
        in_prose = wrapped is not None and wrapped[0] != text
        is_draft = wrapped is not None and _END_OF_REASONING.search(text, wrapped.end())
        for candidate in (text, wrapped[1] if wrapped and not (is_draft or (in_prose and is_verdict)) else ""):
            try:
                value = json.loads(candidate)
            except (ValueError, RecursionError):
                continue
            if isinstance(value, dict) and value.get("name") == ANSWER_TOOL:  # a tool call that the server missed
                arguments = value.get("arguments", value.get("parameters"))
                return self.from_call(arguments) if isinstance(arguments, dict) else value
            names_no_field = value == {} or (isinstance(value, dict) and fields and not fields.keys() & value.keys())
            if candidate is text or not (in_prose and names_no_field):
                return value
        # A server may drop the tools for a model that was not trained on them, so the schema is spelled out.
        schema = json.dumps(self.schema, ensure_ascii=False)
        raise Mismatch(
            f"Prose is not an answer. Call {ANSWER_TOOL}, or write only JSON that fits this schema: {schema}"
        )

    def parse(self, value: Any) -> Any:
        """The answer as the caller wants it."""
        if isinstance(self.shape, dict):
            match(value, self.shape)
            return value
        try:
            return self.shape.model_validate_json(json.dumps(value))
        except ValidationError as error:
            raise Mismatch.of(error) from None


def _inlined(schema: Schema) -> Schema:
    """References written out, because not every server follows them."""
    unused = ("$defs", "definitions", "$schema", "title")
    return {key: value for key, value in dereference_refs(schema).items() if key not in unused}


def _listed(problems: Iterable[tuple[Iterable[str | int], str]]) -> str:
    lines = (f"- {'.'.join(map(str, path)) or '(top level)'}: {said[:300]}" for path, said in islice(problems, 10))
    return "\n".join(lines)
