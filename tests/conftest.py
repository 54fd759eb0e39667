from pathlib import Path

import pytest
from hypothesis import settings

import estimand as es

# No deadline, because the first example of a test may have to wait for the compiler.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def fans_file():
    return Path(__file__).parents[1] / "examples" / "fans.csv"


@pytest.fixture(scope="session")
def fans(fans_file):
    return es.read_sample(fans_file)
