import pytest

from estimand import InputError
from estimand.data.reading import read_groups


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as the content of a file."""

    def read_content(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_groups(path, **options)

    return read_content


@pytest.fixture
def rows(read):
    """The (lower, upper) of every unit in a file."""

    def rows_of(content, **options):
        sample = read(content, **options).groups[0].sample
        bounds = zip(sample.lower, sample.upper, sample.counts, strict=True)
        return [(lower, upper) for lower, upper, count in bounds for _ in range(int(count))]

    return rows_of


@pytest.fixture
def refusal(read):
    """The message with which a file is refused."""

    def message(content, **options):
        with pytest.raises(InputError) as caught:
            read(content, **options)
        return str(caught.value)

    return message
