import pytest
from support import SMALL_MODEL


@pytest.fixture(scope="session")
def model():
    import structgen

    return structgen.load(SMALL_MODEL)
