import itertools

import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a new file, and return its path."""
    numbers = itertools.count()

    def write(content, name=None):
        path = tmp_path / (name or f"table{next(numbers)}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
