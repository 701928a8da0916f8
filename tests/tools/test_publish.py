import asyncio

import pytest

from signoff.state.errors import BadInput
from signoff.tools import publish


def test_a_name_of_the_greatest_length_is_written(tmp_path):
    path = publish.check_file(tmp_path / ("x" * 255))
    asyncio.run(publish.write_file(path, b"report"))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"report"]


def test_a_longer_name_is_refused_before_the_run(tmp_path):
    with pytest.raises(BadInput, match="too long"):
        publish.check_file(tmp_path / ("x" * 256))
