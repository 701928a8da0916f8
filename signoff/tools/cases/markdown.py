"""A case as a Markdown file, in DebugMind's format with three more sections.

Writing over a file replaces only the parts whose value changed. All else stays as its author left it.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from signoff.state.errors import BadInput
from signoff.tools.cases.case import Case
from signoff.tools.logs.lines import without_colour

_FENCE = re.compile(r"(`{3,}+)[^`]*$|(~{3,}+)")
_STRUCTURE = re.compile(r"\\*(?:##\s|```|~~~|---+\s*$)")
_FIELD = re.compile(r"[-*]\s(\w+):(.*)")
_HEADER = re.compile(r"\b(case_id|severity|status):[ \xa0`*]*([^`*|\n]*)", re.IGNORECASE)
_EMPTY = {"- not specified", "(no log provided)", "(not yet diagnosed)", "- (pending)", "(pending)", "none"}
_JSON_FIELDS = ("similar_cases", "links")
_FOOTER = ("created", "updated", *_JSON_FIELDS, "verified", "verified_by", "verification_notes", "superseded_by")


def _outside_fences(lines: list[str]) -> Iterator[int]:
    """Indexes of the lines outside code blocks. A fence that is never closed is ordinary text."""
    index, unclosed = 0, set()
    while index < len(lines):
        if (match := _FENCE.match(lines[index])) and (fence := match[1] or match[2]) not in unclosed:
            closers = (n for n in range(index + 1, len(lines)) if _closes(lines[n], fence))
            if end := next(closers, None):
                index = end + 1
                continue
            unclosed.add(fence)
        yield index
        index += 1


def _closes(line: str, fence: str) -> bool:
    return line.startswith(fence) and not line.rstrip().strip(fence[0])


def _write_prose(text: str) -> str:
    """Lines that would read as the file's own structure get a backslash."""
    lines = text.strip().split("\n")
    for index in list(_outside_fences(lines)):
        if _STRUCTURE.match(lines[index]):
            lines[index] = "\\" + lines[index]
    return "\n".join(lines)


def _read_prose(body: str) -> str:
    lines = body.split("\n")
    for index in list(_outside_fences(lines)):
        if _STRUCTURE.match(lines[index]):
            lines[index] = lines[index].removeprefix("\\")
    return "\n".join(lines).strip()


def _write_code(text: str, language: str = "") -> str:
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}{language}\n{text}\n{fence}"


def _read_code(body: str) -> str:
    first, *rest = body.split("\n")
    if rest and (match := _FENCE.match(first)) and _closes(rest[-1], match[1] or match[2]):
        body = "\n".join(rest[:-1])
    return "" if body in _EMPTY else body


def _write_items(items: list[str], marker: str = "-") -> str:
    marked = (f"{marker.format(number)} {item.strip()}" for number, item in enumerate(items, 1))
    return "\n".join(item.replace("\n", "\n   ") for item in marked)


def _read_items(body: str) -> list[str]:
    items = re.split(r"^(?:[-*]|\d+[.)])[ \xa0]", body, flags=re.MULTILINE)
    return [item.strip().replace("\n   ", "\n") for item in items if item.strip()]


def _write_pairs(pairs: dict[str, str]) -> str:
    return _write_items([f"{key}: {value}" for key, value in pairs.items()])


def _read_pairs(body: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in _read_items(body):
        key, value, *_ = [*re.split(r":\s|:$|：", item, maxsplit=1), ""]
        pairs[key] = f"{pairs[key]}, {value}" if key in pairs else value
    return pairs


def _write_cites(cites: dict[str, str]) -> str:
    """Not `place: digest`, which for a function named `refresh_token` would look like a secret."""
    return _write_items([f"{place} @ {digest}" for place, digest in cites.items()])


def _read_cites(body: str) -> dict[str, str]:
    return {place: digest for place, _, digest in (item.partition(" @ ") for item in _read_items(body))}


def _read_attempts(body: str) -> list[dict[str, Any]]:
    try:
        attempts = json.loads(_read_code(body))
    except (ValueError, RecursionError):
        attempts = None
    is_list = isinstance(attempts, list) and all(isinstance(attempt, dict) for attempt in attempts)
    return list(attempts) if is_list else [{"reason": body}]


def _write_attempts(attempts: list[dict[str, Any]]) -> str:
    return _write_code(json.dumps(attempts, ensure_ascii=False, indent=2), "json")


def _read_tags(body: str) -> list[str]:
    return [tag.strip() for item in _read_items(_read_prose(body)) for tag in re.split("[,，\n]", item) if tag.strip()]


class _Section(NamedTuple):
    field: str
    read: Callable[[str], Any]
    write: Callable[[Any], str]


_SECTIONS = {
    "Environment": _Section("environment", _read_pairs, _write_pairs),
    "Symptoms": _Section("symptoms", _read_prose, _write_prose),
    "Error Log": _Section("error_log", _read_code, _write_code),
    "Root Cause": _Section("root_cause", _read_prose, _write_prose),
    "Diagnosis Steps": _Section("diagnosis_steps", _read_items, lambda steps: _write_items(steps, "{}.")),
    "Fix Suggestion": _Section("fix", _read_prose, _write_prose),
    "Patch Attempts": _Section("patch_attempts", _read_attempts, _write_attempts),
    "Ruled Out": _Section("ruled_out", _read_items, _write_items),
    "Evidence": _Section("evidence", _read_items, _write_items),
    "Cited Code": _Section("cites", _read_cites, _write_cites),
    "Tags": _Section("tags", _read_tags, lambda tags: _write_prose(", ".join(tags))),
}
_OTHER_NAMES = {"Fix": "Fix Suggestion", "Symptom": "Symptoms", "Cause": "Root Cause"}
_HEAD, _FOOT = "#", "---"


def _blocks(text: str) -> list[tuple[str, str]]:
    """The whole text in named pieces: the head, each section, the footer."""
    lines = text.split("\n")
    starts = [(0, _HEAD)]
    for index in _outside_fences(lines):
        if re.match(r"##\s", lines[index]):
            heading = _one_line(lines[index][3:])
            known = _OTHER_NAMES.get(title := heading.rstrip(":").title(), title)
            is_known = known in _SECTIONS and all(known != name for _, name in starts[:100])
            starts.append((index, known if is_known else f"## {heading}"))
        elif lines[index].rstrip() == "---" and _is_footer(lines[index + 1 : index + 20]):
            starts.append((index, _FOOT))
    ends = [index for index, _ in starts[1:]] + [len(lines)]
    return [(name, "\n".join(lines[start:end])) for (start, name), end in zip(starts, ends, strict=True)]


def _is_footer(lines: list[str]) -> bool:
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
    if "case_id" not in header and not any(heading in _SECTIONS for heading, _ in blocks):
        raise BadInput(f"{name} is not a case. Give it a '# title' and a section such as '## Symptoms', or move it.")
    if title := re.search(r"^#[ \xa0]+(\S.*)", without_colour(blocks[0][1]), re.MULTILINE):
        fields["title"] = _one_line(title[1])
    fields |= {key: header[key].lower() for key in ("severity", "status") if header.get(key)}
    fields["id"] = header.get("case_id") or fallback_id
    for heading, block in blocks[1:]:
        body = block.partition("\n")[2].strip("\n").rstrip()
        if heading == _FOOT:
            _read_footer(body, fields, name)
        elif heading not in _SECTIONS:
            earlier = fields["other_sections"].get(heading[3:], "")
            fields["other_sections"][heading[3:]] = f"{earlier}\n\n{_read_prose(body)}".strip()
        elif body.strip() and body.strip() not in _EMPTY:
            fields[_SECTIONS[heading].field] = _SECTIONS[heading].read(body)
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
                fields[key] = json.loads(value) if key in _JSON_FIELDS else value
            except (ValueError, RecursionError):
                raise BadInput(f"{name} has a '{key}' line that is not a JSON list. Correct it.") from None


def render(case: Case, over: str = "") -> str:
    """The case's file. `over` is the file's present text, if it has one."""
    old = parse(over, case.id, case.id) if over else Case(title="")
    blocks = _blocks(over) if over else [(_HEAD, _write_head(case))]
    if over and old.status != case.status:
        blocks[0] = (_HEAD, re.sub(r"(?im)^(>.*status:[ `*]*)\w+", rf"\g<1>{_word(case.status)}", blocks[0][1]))
    for heading, section in _SECTIONS.items():
        if (value := getattr(case, section.field)) != getattr(old, section.field):
            _put(blocks, heading, f"## {heading}\n{section.write(value)}\n")
    for heading in [heading for heading in case.other_sections if heading not in old.other_sections]:
        _put(blocks, f"## {heading}", f"## {_one_line(heading)}\n{_write_prose(case.other_sections[heading])}\n")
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
