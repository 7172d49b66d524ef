"""What a provider's errors and finish reasons mean, and which are worth another try."""

import re
import time
from collections.abc import Iterator
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx

from mas_actors.models.messages import (
    BAD_REPLY,
    CUT_OFF,
    MODEL_FAILED,
    MODEL_REFUSED,
    NOTHING_BILLED,
    ModelError,
    Usage,
)
from mas_compiler.jsontext import parse_json
from mas_compiler.reply_selectors import compile_selector
from mas_compiler.text import shorten

LONGEST_RETRY_AFTER = 300.0

_WORTH_RETRYING = {408, 409, 429, *range(500, 600)}
# A gateway gave up on the model's server, which may have gone on working.
_FROM_GATEWAY = {502, 504, 520, 524}
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]+)?")

# The APIs' words do not clash, so one list of each kind serves them all, and templates too.
_OUT_OF_QUOTA = {"insufficient_quota", "enforced_spend_limit_reached", "billing_error"}
_OUR_FAULT = {
    "invalid_request_error",
    "authentication_error",
    "permission_error",
    "not_found_error",
    "request_too_large",
    "context_length_exceeded",
    "data_residency_mismatch",
}
_REFUSED = {
    "refusal",
    "content_filter",
    "content_policy_violation",
    "invalid_prompt",
    "bio_policy",
    "misalignment_policy_violation",
    "safety",
    "recitation",
    "language",
    "blocklist",
    "prohibited_content",
    "spii",
    "escalation",
    "model_armor",
    "pup_limited_disabled",
}
_CUT_OFF = {
    "length",
    "model_length",
    "max_tokens",
    "max_output_tokens",
    "model_context_window_exceeded",
    "continuation",
}
_MISFIRED = {
    "malformed_function_call",
    "malformed_response",
    "unexpected_tool_call",
    "too_many_tool_calls",
    "missing_thought_signature",
    "schema_enforcement_failed",
    "pause_turn",
    "other",
    "error",
    "abort",
    "insufficient_system_resource",
}

_LABELS = [compile_selector(path) for path in ("type", "code", "details.error_code")]
_quotas = compile_selector("details[*].violations[*].quotaId")
_delays = compile_selector("details[*].retryDelay")


def check_finish(reason: object, usage: Usage | None, explanation: object = None) -> None:
    """Output that stopped early is neither run nor taken as an answer. Unknown reasons pass."""
    word = str(reason).lower()
    if word in _REFUSED:
        raise refusal(reason, usage, explanation)
    if word in _CUT_OFF:
        raise cut_off(reason, usage)
    if word in _MISFIRED:
        message = f"the model stopped early, for the reason {reason!r}"
        raise ModelError(message, retry_after=0, code=BAD_REPLY, usage=usage)


def refusal(reason: object, usage: Usage | None, explanation: object = None) -> ModelError:
    message = f"the model refused, for the reason {quoted(reason, 80)}"
    message += f": {quoted(explanation)}" if explanation else ""
    return ModelError(message, code=MODEL_REFUSED, usage=usage)


def cut_off(reason: object, usage: Usage | None) -> ModelError:
    message = (
        f"the reply was cut off, for the reason {quoted(reason, 80)}; "
        "raise `max_tokens`, or ask for less"
    )
    return ModelError(message, code=CUT_OFF, usage=usage)


def status_error(response: httpx.Response, text: str, hint: str) -> ModelError:
    status, error = response.status_code, _error_in(text)
    by_default = status in _WORTH_RETRYING and not _is_out_of_quota(error)
    told = response.headers.get("x-should-retry")
    retry = told == "true" if told in ("true", "false") else by_default
    return ModelError(
        f"HTTP {status}: {quoted(_words(error) or text.strip())}{hint}",
        retry_after=_wait(response.headers, error) if retry else None,
        code=MODEL_REFUSED if _labels(error) & _REFUSED else MODEL_FAILED,
        usage=None if status in _FROM_GATEWAY else NOTHING_BILLED,
    )


def reported_error(error: Any, code: str, usage: Usage | None = None) -> ModelError:
    """An error inside a reply whose status was 200."""
    labels = _labels(error)
    if refused := labels & _REFUSED:
        return refusal(min(refused), usage, _words(error))
    statuses = {int(label) for label in labels if re.fullmatch("4[0-9][0-9]", label)}
    lasting = labels & _OUR_FAULT or statuses - _WORTH_RETRYING or _is_out_of_quota(error)
    return ModelError(
        f"the server reported an error: {quoted(_words(error) or error)}",
        retry_after=None if lasting else _wait(httpx.Headers(), error),
        code=code,
        usage=usage,
    )


def quoted(said: object, most: int = 500) -> str:
    return repr(shorten(str(said), most))


def _error_in(text: str) -> Any:
    try:
        body = parse_json(text)
    except ValueError:
        return None
    body = body[0] if isinstance(body, list) and body else body
    return body.get("error", body) if isinstance(body, dict) else None


def _words(error: Any) -> Any:
    return error.get("message") if isinstance(error, dict) else error


def _labels(error: Any) -> set[str]:
    return {str(label).lower() for select in _LABELS for label in select(error)}


def _is_out_of_quota(error: Any) -> bool:
    is_daily = any("PerDay" in str(quota) for quota in _quotas(error))
    return is_daily or bool(_labels(error) & _OUT_OF_QUOTA)


def _wait(headers: httpx.Headers, error: Any) -> float:
    return min(max(next(_waits_asked(headers, error), 0), 0), LONGEST_RETRY_AFTER)


def _waits_asked(headers: httpx.Headers, error: Any) -> Iterator[float]:
    if _NUMBER.fullmatch(milliseconds := headers.get("retry-after-ms", "")):
        yield float(milliseconds) / 1000
    if _NUMBER.fullmatch(after := headers.get("retry-after", "")):
        yield float(after)
    elif (date := parsedate_tz(after)) and 1970 <= date[0] <= 9999:
        yield mktime_tz(date) - time.time()
    for delay in _delays(error):
        if _NUMBER.fullmatch(seconds := str(delay).removesuffix("s")):
            yield float(seconds)
