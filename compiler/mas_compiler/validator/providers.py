"""The rules for a provider's address, pace, request template and reply selectors."""

import math
import re
from urllib.parse import urlsplit

from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.ir.part import walk
from mas_compiler.reply_selectors import compile_selector
from mas_compiler.validator.findings import Findings, Rule
from mas_compiler.validator.signatures import check_duration

# The variables of each place in a template. Inner places also see the body's plain ones.
_EVERYWHERE = ("model", "system", "output_schema", "max_tokens", "temperature")
_VARIABLES = {
    "body": (),
    "system": ("text",),
    "user": ("text",),
    "assistant": ("text",),
    "tool_result": ("call_id", "tool_name", "result", "result_json"),
    "calls": ("call_id", "tool_name", "args", "args_json"),
    "tools": ("name", "description", "input_schema"),
}
_HEADER_VARIABLES = ("api_key", "base_url")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_TEXT = re.compile(r"[\t -~]*")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def check_provider(provider: ir.Provider, findings: Findings) -> None:
    check_duration(provider, "timeout", provider.timeout, findings)
    findings.check_at_least(0, provider, "retry")
    findings.check_at_least(1, provider, "concurrency", "requests_per_minute", "tokens_per_minute")
    if isinstance(provider, ir.BuiltInProvider | ir.HttpProvider):
        _check_address(provider, findings)
    if isinstance(provider, ir.HttpProvider):
        if not provider.path.isprintable():
            message = "`path` holds a control character"
            findings.report(Rule.PROVIDER_ADDRESS, provider, message, "remove it", "/path")
        _check_headers(provider.headers, findings)
        _check_template(provider.body, "body", findings)
        _check_response(provider.response, findings)


def _check_address(provider: ir.BuiltInProvider | ir.HttpProvider, findings: Findings) -> None:
    if provider.base_url is not None and (problem := _address_problem(provider.base_url)):
        hint = 'write it as `base_url "https://host/v1"`, with any key in `api_key env("…")`'
        findings.report(Rule.PROVIDER_ADDRESS, provider, f"`base_url` {problem}", hint, "/base_url")
    if provider.key_variable is not None and not _VARIABLE_NAME.fullmatch(provider.key_variable):
        message = "`env(…)` takes the name of an environment variable, never the key itself"
        hint = 'write `api_key env("MY_KEY")`, and set MY_KEY'
        findings.report(Rule.KEY_VARIABLE, provider, message, hint, "/key_variable")


def _address_problem(base_url: str) -> str | None:
    try:
        address = urlsplit(base_url)
        has_host = address.hostname and address.port != 0
    except ValueError:
        return "is not a URL"
    if address.scheme not in ("http", "https") or not has_host or not base_url.isprintable():
        return "is not an http or https URL"
    return "holds a credential, which would be stored with every run" if address.password else None


def _check_headers(headers: tuple[ir.Header, ...], findings: Findings) -> None:
    named = ((header.name.lower(), header) for header in headers)
    findings.check_unique("header", named, rule=Rule.DUPLICATE_HEADER)
    for header in headers:
        if not _HEADER_NAME.fullmatch(header.name):
            hint = "use letters, digits and hyphens"
            findings.report(Rule.SHAPE, header, "this cannot be a header's name", hint, "/name")
        for part in header.parts:
            if isinstance(part, ir.Placeholder):
                _check_variable(part, part.name, _HEADER_VARIABLES, findings)
            elif not isinstance(part.value, str) or not _HEADER_TEXT.fullmatch(part.value):
                hint = "use printable ASCII on one line"
                findings.report(Rule.SHAPE, part, "this cannot be sent in a header", hint)


def _check_template(
    template: ir.Template, place: str, findings: Findings, *, in_array: bool = False
) -> None:
    match template:
        case ir.Number(text) if not _NUMBER.fullmatch(text) or math.isinf(float(text)):
            findings.report(Rule.SHAPE, template, "not a number that JSON can carry", "shorten it")
        case ir.Placeholder("calls") if place != "assistant":
            _misplaced_calls(template, findings)
        case ir.Placeholder(name):
            _check_variable(template, name, (*_VARIABLES[place], *_EVERYWHERE), findings)
        case ir.Object(entries):
            keys = ((entry.key, entry) for entry in entries)
            findings.check_unique("key", keys, "/key", Rule.DUPLICATE_KEY)
            for entry in entries:
                _check_template(entry.value, place, findings)
        case ir.Array(items):
            for item in items:
                _check_template(item, place, findings, in_array=True)
        case ir.Repeat():
            _check_repeat(template, place, findings, in_array=in_array)
        case ir.IfText(body):
            if not in_array or "text" not in _VARIABLES[place]:
                message = "`?$text` belongs directly inside `[ ]`, in a message that has text"
                findings.report(Rule.MISPLACED_IF_TEXT, template, message, "move it into an array")
            else:
                _check_template(body, place, findings)
        case ir.Messages(forms):
            if place != "body":
                _check_variable(template, "messages", _VARIABLES[place], findings)
            roles = ((str(form.role), form) for form in forms)
            findings.check_unique("message kind", roles, "/role", Rule.DUPLICATE_ROLE)
            for form in forms:
                _check_template(form.body, form.role, findings)


def _check_repeat(repeat: ir.Repeat, place: str, findings: Findings, *, in_array: bool) -> None:
    if repeat.spread and not (in_array and repeat.over == "calls" and place == "assistant"):
        message = "`...$calls` belongs directly inside `[ ]`, in the `assistant` message"
        findings.report(Rule.MISPLACED_SPREAD, repeat, message, "move it, or drop the `...`")
    elif repeat.over == "calls" and place != "assistant":
        _misplaced_calls(repeat, findings)
    elif repeat.over == "calls" or (repeat.over, place) == ("tools", "body"):
        _check_template(repeat.each, repeat.over, findings)
    else:
        hint = "`$tools {…}` belongs in the body, and `$calls {…}` in the `assistant` message"
        findings.report(Rule.PLACEHOLDER, repeat, f"`${repeat.over}` cannot repeat here", hint)


def _misplaced_calls(subject: ir.Part, findings: Findings) -> None:
    hint = "move it into `assistant -> {…}`"
    findings.report(Rule.MISPLACED_CALLS, subject, "only the assistant has `$calls`", hint)


def _check_variable(
    subject: ir.Part, name: str, known: tuple[str, ...], findings: Findings
) -> None:
    if name not in known:
        hint = suggest(name, known, f"here you can use {listing(known)}")
        findings.report(Rule.PLACEHOLDER, subject, f"there is no `{name}` here", hint)


def _check_response(response: ir.Response, findings: Findings) -> None:
    if not response.text and not response.tool_calls:
        hint = "add a `text` or a `tool_calls` selector"
        findings.report(Rule.EMPTY_RESPONSE, response, "`response` selects nothing", hint)
    for selector in (part for part in walk(response) if isinstance(part, ir.Selector)):
        try:
            compile_selector(selector.path)
        except ValueError as error:
            hint = "join names with dots, and add `[0]`, `[*]` or `[key=value]`"
            findings.report(Rule.SELECTOR, selector, f"this selector {error}", hint, "/path")
