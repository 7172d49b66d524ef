"""What a model's `options`, and its provider's template, do to the bill."""

import re
from collections.abc import Iterator
from math import inf
from typing import Any

import orjson

from mas_actors import errors
from mas_actors.models.prices import Tariff, declared_tariff, listed_tariff
from mas_actors.models.sizes import most_tokens
from mas_actors.models.unseen import Unseen
from mas_compiler import ir
from mas_compiler.ir.part import walk
from mas_compiler.validator.models import sends

# They bring a prompt that is kept at the provider, work of its own, or output past the limit.
_UNBOUNDED = {
    *("previous_response_id", "conversation", "cached_content"),
    *("web_search_options", "mcp_servers", "container", "context_management"),
    *("prediction", "n_predict"),
}
_SEVERAL_REPLIES = {"n", "best_of", "candidate_count"}
# The values of these that cost no more than the listed price.
_USUAL_RATES = {
    "service_tier": ("auto", "default", "standard", "standard_only", "flex"),
    "speed": ("standard",),
    "inference_geo": ("global",),
}
# Anthropic adds instructions of its own to a request with tools or a schema, and bills them.
_ANTHROPICS_INSTRUCTIONS = 800


class Billing:
    def __init__(self, model: ir.Model, provider: ir.Provider) -> None:
        self._model = model
        self._provider = provider
        options = orjson.loads(model.options or "{}")
        self._members = {
            _in_snake_case(name): value
            for name, value in (*_fixed_members(provider), *options.items())
            if value is not None
        }

    def unseen(self, *, is_hosts: bool) -> Unseen:
        """Only a vendor's own API is known to put no prompt of any size before ours."""
        provider = self._provider
        added = (self._model.options or "") + "".join(_fixed_texts(provider))
        instructions = _ANTHROPICS_INSTRUCTIONS if _speaks_anthropic(provider) else 0
        is_vendors = isinstance(provider, ir.BuiltInProvider) and not provider.base_url
        doubt = 0 if is_vendors and not is_hosts else inf
        return Unseen(most_tokens(added) if added else 0, instructions, doubt)

    def tariff(self, *, is_scripted: bool = False) -> Tariff | None:
        model, provider, cache = self._model, self._provider, self._members.get("cache_control")
        long_cache = isinstance(cache, dict) and cache.get("ttl") == "1h"
        if model.price:
            return declared_tariff(model.price, long_cache=long_cache)
        if is_scripted or not isinstance(provider, ir.BuiltInProvider | ir.HttpProvider):
            return None
        from mas_actors.models.http import base_url_of

        return listed_tariff(base_url_of(provider), model.model, long_cache=long_cache)

    def refuse_if_unbounded(self, agent: str, caps: list[str], tariff: Tariff | None) -> None:
        model = self._model
        declare = "declare it for a million tokens, as in `price { input 3.00 output 15.00 }`"
        if not sends(self._provider, "max_tokens"):
            lack = f"the template of provider `{model.provider}` sends no limit on output"
            remedy = 'add `"max_tokens" $max_tokens` to its body'
        elif member := next(self._unbounded(), None):
            lack, remedy = f"nothing bounds the bill for a request with `{member}`", "remove it"
        elif "cost" in caps and tariff is None:
            lack, remedy = f"model {model.model!r} has no known price", declare
        elif "cost" in caps and not model.price and (member := next(self._dearer(), None)):
            lack, remedy = f"model {model.model!r} has no known price with `{member}`", declare
        else:
            return
        message = f"agent `{agent}` is under a cap on `{caps[-1]}`, but {lack}; {remedy}"
        raise errors.Refused(errors.BAD_CAP, message)

    def _unbounded(self) -> Iterator[str]:
        for name, value in self._members.items():
            is_stored_prompt = name == "prompt" and isinstance(value, dict)
            if name in _UNBOUNDED or is_stored_prompt or (name in _SEVERAL_REPLIES and value != 1):
                yield name

    def _dearer(self) -> Iterator[str]:
        for name, usual in _USUAL_RATES.items():
            if name in self._members and self._members[name] not in usual:
                yield name


def _in_snake_case(name: str) -> str:
    """Gemini takes either spelling."""
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _fixed_members(provider: ir.Provider) -> Iterator[tuple[str, Any]]:
    if isinstance(provider, ir.HttpProvider):
        yield from _literal(provider.body).items()


def _literal(template: ir.Template) -> Any:
    """`None` for a part that is filled from the request."""
    match template:
        case ir.Constant(value):
            return value
        case ir.Number(text):
            return float(text)
        case ir.Object(entries):
            return {entry.key: _literal(entry.value) for entry in entries}
        case ir.Array(items):
            return list(map(_literal, items))
    return None


def _fixed_texts(provider: ir.Provider) -> Iterator[str]:
    for part in walk(provider.body) if isinstance(provider, ir.HttpProvider) else ():
        if isinstance(part, ir.Constant) and isinstance(part.value, str):
            yield part.value


def _speaks_anthropic(provider: ir.Provider) -> bool:
    if isinstance(provider, ir.HttpProvider):
        return any(header.name.lower() == "anthropic-version" for header in provider.headers)
    return isinstance(provider, ir.BuiltInProvider) and provider.type == "anthropic"
