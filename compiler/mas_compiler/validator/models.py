"""The rules for what an agent says about its models."""

import orjson

from mas_compiler import ir
from mas_compiler.ir.limits import amount
from mas_compiler.ir.part import members_of, walk
from mas_compiler.validator.findings import Findings, Rule

_NAMED_SETTING = "set `max_tokens` on the agent"
_ONE_REPLY = "remove it: each reply would be paid for, and only one used"
_OURS = "remove it"
# Options that would break the conversation, or the bound on what a request can cost.
_RESERVED = {
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), _NAMED_SETTING),
    "maxOutputTokens": _NAMED_SETTING,
    **dict.fromkeys(("n", "best_of", "candidateCount", "candidate_count"), _ONE_REPLY),
    **dict.fromkeys(("model", "messages", "input", "contents", "tools"), _OURS),
    "stream": "set `stream` on the provider",
}


def check_models(name: str, agent: ir.Agent, findings: Findings) -> None:
    _check_model(name, agent, findings)
    if agent.fallback:
        _check_model(name, agent.fallback, findings)


def sends(provider: ir.Provider, setting: str) -> bool:
    """Whether a setting reaches the model. A template has to say where it goes."""
    if not isinstance(provider, ir.HttpProvider):
        return True
    return ir.Placeholder(setting) in walk(provider.body)


def _check_model(name: str, model: ir.Agent | ir.Model, findings: Findings) -> None:
    providers = findings.document.providers
    provider = providers.get(model.provider)
    if provider is None:
        findings.missing("provider", model.provider, providers, model, "/provider")
    if not model.model.strip():
        message = f"agent `{name}` names no model"
        findings.report(Rule.EMPTY_MODEL, model, message, 'add `model "model-id"`', "/model")
    for setting in ("max_tokens", "temperature"):
        if provider and getattr(model, setting) is not None and not sends(provider, setting):
            message = f"the template of provider `{model.provider}` does not send `{setting}`"
            hint = f'add `"{setting}" ${setting}` to its body'
            findings.report(Rule.SHAPE, model, message, hint, f"/{setting}")
    findings.check_at_least(1, model, "max_tokens")
    _check_amount(model, "temperature", findings)
    if model.price:
        for rate in members_of(ir.Price):
            _check_amount(model.price, rate.name, findings)
    if model.options is not None:
        _check_options(model, model.options, findings)


def _check_amount(subject: ir.Part, member: str, findings: Findings) -> None:
    try:
        if (value := getattr(subject, member)) is not None:
            amount("cost", value)
    except ValueError as error:
        findings.report(Rule.SHAPE, subject, f"`{member}` {error}", "correct it", f"/{member}")


def _check_options(model: ir.Part, text: str, findings: Findings) -> None:
    try:
        options = orjson.loads(text)
        nested = (options.get(name, {}) for name in ("generationConfig", "generation_config"))
        keys = {key for members in (options, *nested) for key in members.keys()}  # noqa: SIM118
    except (ValueError, AttributeError):
        message = "`options` must be a JSON object"
        findings.report(Rule.SHAPE, model, message, "correct it", "/options")
        return
    for key in sorted(keys & _RESERVED.keys()):
        findings.report(
            Rule.SHAPE, model, f"`options` cannot set `{key}`", _RESERVED[key], "/options"
        )
