"""What can be read from a message with no model: the places that it names, and the questions that it asks."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from urllib.parse import urlsplit

from signoff.state.commands import split
from signoff.teams.do import phrases
from signoff.teams.do.project import Project

LONGEST_RUN, MOST_ENDS = 300, 8
"""Text without spaces is searched for a path up to this length, and at so many suffixes and slashes at a time."""
CODE = {".py", ".js", ".jsx", ".ts", ".tsx", ".go", ".rs", ".java", ".c", ".cpp", ".h", ".rb", ".sh"}
_HAN = re.compile(r"[\u3001-\u9fff\uff01-\uff5e]")
_PATH_END = re.compile(r"\.[a-z][a-z0-9]*|(?<=\w)[/\\]", re.I)
_PATH_LIKE = re.compile(r"[/\\.*]\w|[/\\]\W*$")


@dataclass(frozen=True)
class Message:
    text: str
    places: list[str]
    labels: dict[str, str]
    """Each place's name if it was written as NAME=PLACE, and otherwise empty."""
    rest: str
    """The text without its places, and without the words that only lead up to one."""

    @classmethod
    def read(cls, text: str, project: Project) -> "Message":
        labels: dict[str, str] = {}
        rest: list[str] = []
        last_place = ""  # the word before, if it was a place
        words = [part for word in split(text) for part in _spaced(word, project)]
        for word in words:
            label, _, place = word.partition("=") if re.match(r"[\w .-]+=", word) else ("", "", word)
            # A plain word such as "docs" is a place only where one is expected.
            expected = len(words) == 1 or label or (rest and rest[-1].lower() in ("in", "from", "using"))
            if (expected or _PATH_LIKE.search(place)) and (named := project.places(place)):
                labels |= {each: label or labels.get(each, "") for each in named}
                while rest and phrases.LEADS_TO_A_PLACE.match(rest[-1]):
                    rest.pop()
                if rest and word.endswith("?"):
                    rest[-1] += "?"
                last_place = word
            else:
                rest.append(_after(last_place, word) if last_place else word)
                last_place = ""
        return cls(text, list(labels), labels, " ".join(rest).strip(" :,：，。"))

    @property
    def logs(self) -> list[str]:
        return [place for place in self.places if ".log" in PurePath(place).suffixes]

    @property
    def documents(self) -> list[str]:
        return [place for place in self.places if place not in self.logs and PurePath(place).suffix not in CODE]

    @property
    def unknown(self) -> list[str]:
        """Words that look like a document's name, and are none."""
        return re.findall(r"\S+\.(?:md|txt|pdf|docx|xlsx|csv|html?)(?![a-z0-9])", self.rest, re.I)

    @property
    def test_command(self) -> list[str]:
        """The first thing in backticks that looks like one, if there is any."""
        return re.findall(r"`((?:pytest|tox|nox)\b[^`]*|[^`]+ [^`]*test[^`]*)`", self.text)[:1]

    @property
    def questions(self) -> list[str]:
        sentences = phrases.BETWEEN_SENTENCES.split(self.rest)
        bare = (phrases.OPENS_A_QUESTION.sub("", sentence.strip(" ，：")) for sentence in sentences)
        return [each for each in bare if phrases.ASKING.search(each) and not phrases.EMPTY_QUESTION.match(each)]

    def label(self, place: str) -> str:
        return self.labels.get(place) or label_of(place)

    def names(self, path: str, name: str) -> bool:
        """Whether it names this team file, or asks to run the team, or is nothing but the team's name."""
        said, name = (" ".join(re.findall(r"[^\W_]+", text.lower())) for text in (self.text, name))
        asked = re.search(rf"\b({phrases.RUNNING}) ?(the |my )?{name}(\b|团队)|\b{name} team\b", said)
        return (
            said == name
            or bool(asked)
            or any(f"/{path}".endswith(f"/{os.path.normpath(place)}") for place in self.places)
        )


def label_of(place: str) -> str:
    return urlsplit(place).hostname or PurePath(place).stem


def _after(place: str, word: str) -> str:
    """The word that follows a place. It begins a sentence in "I have a lease in a.pdf, what is the rent?"."""
    if place.endswith((",", ".", ":", ";")) and phrases.QUESTION_WORD.match(word):
        return f". {word}"
    return phrases.FOLLOWS_A_PLACE.sub("", word)


def _spaced(word: str, project: Project) -> list[str]:
    """Chinese sets no spaces around a path or a URL, so each is cut out of the text that it stands in."""
    is_labelled = "=" in word[:-1] and project.places(word.partition("=")[2])
    if not _HAN.search(word) or len(word) > LONGEST_RUN or is_labelled:
        return [word]
    for start, end in _spans(word):
        if project.places(word[start:end]):
            parts = [*_spaced(word[:start], project), word[start:end], *_spaced(word[end:], project)]
            return list(filter(None, parts))
    return [word]


def _spans(word: str) -> Iterator[tuple[int, int]]:
    """Where a place could be, the longest first. One never begins or ends in the middle of Latin text."""
    yield from (url.span() for url in re.finditer(r"https?://[!-~]+", word))
    edges = [n for n in range(len(word) + 1) if n in (0, len(word)) or _HAN.search(word, n - 1, n + 1)]
    ends = [found.end() for found in _PATH_END.finditer(word) if found.end() in edges][:MOST_ENDS]
    spans = [(start, end) for end in ends for start in edges if start < end - 1]
    yield from sorted(spans, key=lambda span: span[0] - span[1])
