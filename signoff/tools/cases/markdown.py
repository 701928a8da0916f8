"""A case as a Markdown file, in DebugMind's format with three more sections.

Writing over a file replaces only the parts whose value changed. All else stays as its author left it.
"""

import json
import re
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from signoff.state.errors import BadInput
from signoff.tools.cases.case import Case
from signoff.tools.cases.sections import EMPTY, SECTIONS, outside_fences, read_prose, write_prose
from signoff.tools.logs.lines import without_colour

_FIELD = re.compile(r"[-*]\s(\w+):(.*)")
_HEADER = re.compile(r"\b(case_id|severity|status):[ \xa0`*]*([^`*|\n]*)", re.IGNORECASE)
_JSON_FIELDS = ("similar_cases", "links")
_FOOTER = ("created", "updated", *_JSON_FIELDS, "verified", "verified_by", "verification_notes", "superseded_by")
_OTHER_NAMES = {"Fix": "Fix Suggestion", "Symptom": "Symptoms", "Cause": "Root Cause"}
_HEAD, _FOOT = "#", "---"


def _blocks(text: str) -> list[tuple[str, str]]:
    """The whole text in named pieces: the head, each section, the footer."""
    lines = text.split("\n")
    starts, unused = [(0, _HEAD)], set(SECTIONS)
    for index in outside_fences(lines):
        if re.match(r"##\s", lines[index]):
            heading = _one_line(lines[index][3:])
            title = heading.rstrip(":").title()
            known = _OTHER_NAMES.get(title, title)
            starts.append((index, known if known in unused else f"## {heading}"))  # a repeat is the author's own
            unused.discard(known)
        elif lines[index].rstrip() == "---" and _is_footer(lines[index + 1 : index + 20]):
            starts.append((index, _FOOT))
    ends = [index for index, _ in starts[1:]] + [len(lines)]
    return [(name, "\n".join(lines[start:end])) for (start, name), end in zip(starts, ends, strict=True)]


def _is_footer(lines: list[str]) -> bool:
    """Whether a rule is followed by a list of fields, one of them a known one. Otherwise it is part of the prose."""
    for line in filter(str.strip, lines):
        match = _FIELD.match(line)
        if not match or match[1].lower() in _FOOTER:
            return bool(match)
    return False


def parse(text: str, name: str, fallback_id: str) -> Case:
    """`name` is for errors. `fallback_id` stands in if the file states no id."""
    fields: dict[str, Any] = {"id": fallback_id, "title": fallback_id, "other_sections": {}, "other_fields": {}}
    blocks = _blocks(text)
    header = {key.lower(): value.strip() for key, value in reversed(_HEADER.findall(_header_line(blocks[0][1])))}
    if "case_id" not in header and not any(heading in SECTIONS for heading, _ in blocks):
        raise BadInput(f"{name} is not a case. Give it a '# title' and a section such as '## Symptoms', or move it.")
    if title := re.search(r"^#[ \xa0]+(\S.*)", without_colour(blocks[0][1]), re.MULTILINE):
        fields["title"] = _one_line(title[1])
    fields |= {key: header[key].lower() for key in ("severity", "status") if header.get(key)}
    fields["id"] = header.get("case_id") or fallback_id
    for heading, block in blocks[1:]:
        body = block.partition("\n")[2].strip("\n").rstrip()
        if heading == _FOOT:
            _read_footer(body, fields, name)
        elif heading not in SECTIONS:
            earlier = fields["other_sections"].get(heading[3:], "")
            fields["other_sections"][heading[3:]] = f"{earlier}\n\n{read_prose(body)}".strip()
        elif body.strip() and body.strip() not in EMPTY:
            fields[SECTIONS[heading].field] = SECTIONS[heading].read(body)
    return validate(fields, name)


def validate(fields: object, name: str) -> Case:
    try:
        return Case.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{name} has a bad '{'.'.join(map(str, first['loc']))}': {first['msg']}. Correct it.") from None


def _header_line(head: str) -> str:
    return "\n".join(line for line in head.split("\n") if line.lstrip().startswith(">"))


def _read_footer(body: str, fields: dict[str, Any], name: str) -> None:
    for match in filter(None, map(_FIELD.match, body.split("\n"))):
        key, value = match[1].lower(), match[2].strip()
        if key not in _FOOTER:
            fields["other_fields"][match[1]] = value
        elif value not in {"", "null", "None"}:
            try:
                fields[key] = from_json(value) if key in _JSON_FIELDS else value
            except ValueError:
                raise BadInput(f"{name} has a '{key}' line that is not a JSON list. Correct it.") from None


def render(case: Case, over: str = "") -> str:
    """The case's file. `over` is the file's present text, if it has one."""
    old = parse(over, case.id, case.id) if over else Case(title="")
    blocks = _blocks(over) if over else [(_HEAD, _write_head(case))]
    if over and old.status != case.status:
        blocks[0] = (_HEAD, re.sub(r"(?im)^(>.*status:[ `*]*)\w+", rf"\g<1>{_word(case.status)}", blocks[0][1]))
    for heading, section in SECTIONS.items():
        if (value := getattr(case, section.field)) != getattr(old, section.field):
            _put(blocks, heading, f"## {heading}\n{section.write(value)}\n")
    for heading in [heading for heading in case.other_sections if heading not in old.other_sections]:
        _put(blocks, f"## {heading}", f"## {_one_line(heading)}\n{write_prose(case.other_sections[heading])}\n")
    footer = next((block for name, block in reversed(blocks) if name == _FOOT), "---")
    _put(blocks, _FOOT, _write_footer(footer, _footer_of(old), _footer_of(case)))
    return "\n".join(block for _, block in blocks)


def _put(blocks: list[tuple[str, str]], name: str, text: str) -> None:
    """Replace a block, or add it before the footer."""
    places = {block[0]: index for index, block in enumerate(blocks)}
    if name in places:
        blocks[places[name]] = (name, text)
    else:
        blocks.insert(places.get(_FOOT, len(blocks)), (name, text))


def _write_head(case: Case) -> str:
    facts = f"case_id: `{case.id}` | severity: **{_word(case.severity)}** | status: **{_word(case.status)}**"
    return f"# {_one_line(case.title)}\n\n> {facts}\n"


def _footer_of(case: Case) -> dict[str, str]:
    values = case.model_dump(include=set(_FOOTER))
    others = {_word(key): value for key, value in case.other_fields.items() if _word(key) not in _FOOTER}
    return {
        key: _one_line(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in (values | others).items()
    }


def _write_footer(footer: str, old: dict[str, str], new: dict[str, str]) -> str:
    lines = footer.rstrip("\n").split("\n")
    places = {match[1].lower(): index for index, line in enumerate(lines) if (match := _FIELD.match(line))}
    for key, value in new.items():
        line = f"- {key}: {value}".rstrip()
        if key in places and value != old.get(key):
            lines[places[key]] = line
        elif key not in places and (value != old.get(key) or key == "verified"):
            lines.append(line)
    return "\n".join(lines) + "\n"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _word(text: str) -> str:
    return re.sub(r"\W+", "_", text.lower())
