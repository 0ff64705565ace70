"""Repeating a call that a busy or restarting server, or its proxy, turned away."""

from collections.abc import Callable

import httpx
import tenacity

_BUSY = 429  # the call was not carried out, so any may be repeated
_PASSING = (_BUSY, 502, 503, 504)
_DROPPED = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)
_MAX_WAIT_SECONDS = 60
_BACKOFF = tenacity.wait_exponential(0.5)


def patiently(
    call: Callable[[], httpx.Response], seconds: float, is_repeatable: bool = True
) -> httpx.Response:
    """The first answer that is no passing failure, or the last one within `seconds`.

    Args:
        is_repeatable: whether doing it twice is harmless. An import would be stored twice.
    """
    statuses, errors = (_PASSING, _DROPPED) if is_repeatable else ((_BUSY,), ())
    return tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda response: response.status_code in statuses)
        | tenacity.retry_if_exception_type(errors),
        wait=_wait,
        stop=tenacity.stop_before_delay(seconds),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )(call)


def _wait(state: tenacity.RetryCallState) -> float:
    answered = state.outcome and not state.outcome.failed and state.outcome.result()
    asked = answered.headers.get("Retry-After", "") if answered else ""
    return min(max(_BACKOFF(state), int(asked) if asked.isdecimal() else 0), _MAX_WAIT_SECONDS)
