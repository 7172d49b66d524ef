"""An agent bound to its models, with the parts of a request that never change."""

from collections.abc import Callable, Collection, Sequence
from math import inf
from typing import Any

import orjson

from mas_actors.journal.totals import Totals
from mas_actors.models.adapters import MessageAdapter
from mas_actors.models.gate import Gate
from mas_actors.models.messages import ModelClient, ToolSpec
from mas_actors.models.prices import Tariff
from mas_actors.models.replies import is_plain_text
from mas_actors.models.sizes import most_tokens
from mas_actors.models.unseen import Unseen
from mas_compiler import ir
from mas_compiler.ir.declarations import simple_name
from mas_compiler.ir.limits import seconds
from mas_compiler.jsontext import json_text
from mas_compiler.plan.model import AgentPlan, Offer, Policy

DEFAULT_SYSTEM = "You are a careful assistant. The user's message holds what you need to work on."
ANSWER_IN_TEXT = "Give your final answer as plain text."
ANSWER_IN_JSON = "Give your final answer as JSON alone, matching this JSON Schema:\n"
ANSWER_AGAIN = "Answer again, with only a JSON object that has these fields: {}."

DEFAULT_RETRIES = 2


class BoundModel:
    """`client` takes a run's totals, where a script keeps its place."""

    def __init__(
        self,
        model: ir.Model,
        provider: ir.Provider,
        client: Callable[[Totals], ModelClient],
        tariff: Tariff | None,
        gate: Gate | None = None,
        unseen: Unseen | None = None,
    ) -> None:
        self.id = model.model
        self.provider = simple_name(model.provider)
        self.api = provider.type if isinstance(provider, ir.BuiltInProvider) else None
        self.client = client
        self.tariff = tariff
        self.gate = gate
        self.unseen = unseen or Unseen()
        self.max_tokens = model.max_tokens
        self.temperature = None if model.temperature is None else float(model.temperature)
        self.options = orjson.loads(model.options or "{}")
        retries = DEFAULT_RETRIES if provider.retry is None else provider.retry
        timeout = seconds(provider.timeout) if provider.timeout else None
        self.policy = Policy(retries, timeout)


class BoundAgent:
    """`models` has its own, and then any fallback."""

    def __init__(
        self,
        plan: AgentPlan,
        models: Sequence[BoundModel],
        adapter: MessageAdapter,
        answer_class: Any,
    ) -> None:
        declared = plan.declared
        self.name = simple_name(plan.name)
        self.models = models
        self.history = declared.history or inf
        self.answers_on_limit = declared.on_limit == "answer"
        self.answer_class = answer_class
        self.render = adapter.render
        self.output_schema = plan.output.json_schema
        in_json = ANSWER_IN_JSON + json_text(self.output_schema)
        instructions = ANSWER_IN_TEXT if is_plain_text(plan.output) else in_json
        self.system = f"{declared.system or DEFAULT_SYSTEM}\n\n{instructions}"
        # Small models answer a repeated schema with the schema itself, but follow a list of fields.
        fields = ", ".join(map(json_text, self.output_schema.get("required", ())))
        self.reminder = ANSWER_AGAIN.format(fields) if fields else instructions
        self.tools = {offer.name: _spec(offer) for offer in plan.offers}
        self._definitions = {
            name: name + spec.description + json_text(spec.input_schema)
            for name, spec in self.tools.items()
        }
        # An API may be given the schema a second time, as its own kind of structured output.
        self._native_schema = "" if is_plain_text(plan.output) else json_text(self.output_schema)

    def fixed_chars(self, tools: Collection[str]) -> int:
        return len(self.system) + sum([len(self._definitions[name]) for name in tools])

    def most_fixed_tokens(self, model: BoundModel, tools: Collection[str]) -> int:
        texts = [self.system, self._native_schema, *(self._definitions[name] for name in tools)]
        instructions = model.unseen.instructions if tools or self._native_schema else 0
        return sum(map(most_tokens, texts)) + model.unseen.declared + instructions


def _spec(offer: Offer) -> ToolSpec:
    description = offer.callee.declared.description or ""
    return ToolSpec(offer.name, description, offer.parameters.json_schema, offer.result.json_schema)
