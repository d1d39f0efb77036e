import time
from unittest.mock import Mock

import pytest

from transforms.retries import retry_call


def is_transient(error):
    return isinstance(error, ConnectionError)


@pytest.fixture
def delays(monkeypatch):
    delays = []
    monkeypatch.setattr(time, "sleep", delays.append)
    return delays


def test_delays_double_up_to_a_maximum(delays):
    function = Mock(side_effect=[ConnectionError] * 7 + ["result"])
    assert retry_call(function, is_transient, max_attempts=8, initial_delay=1) == "result"
    assert [int(delay) for delay in delays] == [1, 2, 4, 8, 16, 30, 30]


@pytest.mark.parametrize(
    ("errors", "options"),
    [
        ([ValueError], {}),
        ([ConnectionError, ValueError], {}),
        ([ConnectionError, ConnectionError, ConnectionResetError], {}),
        ([ConnectionResetError], {"initial_delay": 10, "timeout": 5}),
    ],
    ids=["permanent", "permanent after transient", "attempts exhausted", "timeout"],
)
def test_the_last_error_is_raised(delays, errors, options):
    function = Mock(side_effect=[*errors, "result"])
    with pytest.raises(errors[-1]):
        retry_call(function, is_transient, max_attempts=3, **options)
    assert (function.call_count, len(delays)) == (len(errors), len(errors) - 1)
