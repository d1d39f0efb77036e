"""Each parameter changes our result as it changes Tika's."""

import pytest

from tests.configuration.tika_cases import CASES, ORACLE_ONLY, observe_cases
from tests.support.languages import HAS_ENGLISH, skip_without_english
from transforms.configuration.tika_parameters import PDF_PARAMETERS


@pytest.fixture(scope="module")
def observations(tmp_path_factory):
    runnable = {index: case for index, case in enumerate(CASES) if HAS_ENGLISH or not case.uses_ocr}
    return dict(zip(runnable, observe_cases(list(runnable.values()), tmp_path_factory.mktemp("tika")), strict=True))


@pytest.mark.parametrize("index", range(len(CASES)), ids=[case.name for case in CASES])
def test_a_parameter_does_what_it_does_in_tika(observations, index):
    if (case := CASES[index]).uses_ocr:
        skip_without_english()
    assert list(map(case.measure, observations[index])) == [case.before, case.after]


def test_every_parameter_has_a_case():
    covered = {name for case in CASES + ORACLE_ONLY for name in case.change}
    assert PDF_PARAMETERS.keys() - covered == {"extractInlineImageMetadataOnly", "imageStrategy"}
