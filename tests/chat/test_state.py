import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signoff.chat.state import is_command
from signoff.state.commands import join, split


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("what's Acme's price", ["what's", "Acme's", "price"]),
        ("--test 'pytest -k \"a b\"'", ["--test", 'pytest -k "a b"']),
        ('--subject "Big Co"=my\\ file.md', ["--subject", "Big Co=my file.md"]),
        (r"--source C:\docs\a.pdf", ["--source", r"C:\docs\a.pdf"]),
        ('a 5" disk', ["a", '5"', "disk"]),
    ],
)
def test_words_are_split_as_people_type_them(text, words):
    assert split(text) == words


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.text(alphabet="a-= \n\t'\"\\é")))
def test_the_command_that_is_shown_is_the_one_that_runs(words):
    assert split(join(words)) == words


def test_a_path_is_not_a_command():
    assert is_command("/research x") and is_command("/back")
    assert not is_command("/tmp/a.pdf") and not is_command("/notes.md says what?")
