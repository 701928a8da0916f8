import pytest

from signoff.agents.model.conversation import converse
from signoff.agents.skills import find_skills, skill_tool
from signoff.state.errors import BadInput
from tests.support.jobs import serving
from tests.support.model_server import call

SKILL = "---\nname: haiku\ndescription: >\n  Write notes\n  as verse.\n---\nCount the syllables.\n"


def write(folder, text=SKILL, name="SKILL.md", encoding="utf-8"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode(encoding))
    return folder


@pytest.mark.anyio
async def test_a_skill_is_listed_and_loaded_on_demand(home, tmp_path):
    folder = write(tmp_path / "skills" / "haiku")
    write(folder / "notes", "a" * 20_000 + "the end", "long.txt")
    write(folder, "private", ".env")
    write(tmp_path, "private", "outside.txt")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    files = ["notes/long.txt", "../../outside.txt", "link.txt", ".env"]
    reads = [call("load_skill", name="haiku", file=file, part=2) for file in files]
    script = [sum(reads, call("load_skill", name="haiku")) + call("load_skill", name="haiko"), "Done."]
    async with serving(home, script) as (server, desk):
        tools = [skill_tool(find_skills([tmp_path / "skills"]))]
        await converse(desk.job(), name="poet", instructions="", prompt="Go.", tools=tools)
    first, second = server.requests
    assert "- haiku: Write notes as verse." in str(first.body) and "syllables" not in str(first.body)
    overview, last_part, *refused, unknown = second.results
    assert overview.startswith("Count the syllables.") and "notes/long.txt" in overview and ".env" not in overview
    assert last_part == "the end\n[part 2 of 2]"
    assert all("is not a file of the skill" in reply for reply in refused)
    assert "Did you mean 'haiku'?" in unknown


@pytest.mark.parametrize(
    "saved",
    [
        {"encoding": "utf-8-sig"},
        {"encoding": "utf-16"},
        {"text": SKILL.replace(": ", ":\xa0")},
        {"text": "\n" + SKILL.replace("\n", "\r\n")},
        {"text": SKILL.replace("name:", "Name:"), "name": "skill.md"},
        {"text": SKILL.replace("name: haiku\n", "")},
    ],
)
def test_a_skill_reads_the_same_however_it_was_saved(tmp_path, saved):
    [skill] = find_skills([write(tmp_path / "haiku", **saved)]).values()
    assert (skill.name, skill.description, skill.instructions) == (
        "haiku",
        "Write notes as verse.",
        "Count the syllables.",
    )


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("Just text.", "no header"),
        ("---\nname: a\n---\n", "no description"),
        ("---\n- a\n---\n", "no description"),
        ("---\ndescription: Use when: asked\n---\n", "Quote any value"),
        ("---\ndescription: " + "[" * 3000 + "\n---\n", "100 brackets"),
        ("x" * 1_000_001, "larger than the limit"),
    ],
    ids=range(6),
)
def test_a_broken_skill_is_named(tmp_path, text, told):
    with pytest.raises(BadInput, match=told) as failure:
        find_skills([write(tmp_path / "a", text)])
    assert "SKILL.md" in str(failure.value)


def test_missing_and_clashing_skills_are_refused(tmp_path):
    with pytest.raises(BadInput, match=r"no SKILL\.md"):
        find_skills([tmp_path / "nowhere"])
    with pytest.raises(BadInput, match="both hold a skill named 'haiku'"):
        find_skills([write(tmp_path / "a"), write(tmp_path / "b")])
