import pytest

from tests.support.languages import skip_without_english


@pytest.fixture(autouse=True, scope="package")
def _require_english():
    skip_without_english()
