"""The retry policy for requests to buckets and sinks, and for shard writes."""

import math
from collections.abc import Callable

_MAX_DELAY_SECONDS = 30


def retry_call[Value](
    function: Callable[[], Value],
    is_transient: Callable[[BaseException], bool],
    max_attempts: int,
    initial_delay: float = 0,
    timeout: float = math.inf,
) -> Value:
    """Call `function` until it succeeds, and raise its last error otherwise.

    The delay doubles from `initial_delay` seconds, with jitter. `timeout` counts seconds from the first failure.
    """
    try:
        return function()
    except Exception as error:
        if not is_transient(error):
            raise
        first_errors = [error]
    import tenacity  # It imports asyncio, so a run without failures does not load it.

    def run_attempt() -> Value:
        if first_errors:  # Replay the attempt above, so that tenacity counts it and waits.
            raise first_errors.pop()
        return function()

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_transient),
        stop=tenacity.stop_after_attempt(max_attempts) | tenacity.stop_before_delay(timeout),
        wait=tenacity.wait_exponential(initial_delay, _MAX_DELAY_SECONDS) + tenacity.wait_random(0, initial_delay),
        reraise=True,
    )(run_attempt)
