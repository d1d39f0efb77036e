import pytest

from tests.support import languages


@pytest.mark.parametrize(("ci", "expected"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_missing_english_data_fails_in_ci_and_skips_elsewhere(monkeypatch, ci, expected):
    monkeypatch.setattr(languages, "HAS_ENGLISH", False)
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="no data for eng") as outcome:
        languages.skip_without_english()
    assert outcome.type is expected
