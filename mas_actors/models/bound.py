"""An agent bound to its client, with the parts of a request that never change."""

from collections.abc import Callable
from typing import Any

from mas_actors.journal.totals import Totals
from mas_actors.models.adapters import MessageAdapter
from mas_actors.models.messages import ModelClient, ToolSpec
from mas_actors.models.replies import is_plain_text
from mas_compiler.ir.declarations import simple_name
from mas_compiler.jsontext import json_text
from mas_compiler.plan.model import AgentPlan, Offer

DEFAULT_SYSTEM = "You are a careful assistant. The user's message holds what you need to work on."
ANSWER_IN_TEXT = "Give your final answer as plain text."
ANSWER_IN_JSON = "Give your final answer as JSON alone, matching this JSON Schema:\n"
ANSWER_AGAIN = "Answer again, with only a JSON object that has these fields: {}."


class BoundAgent:
    """`client` takes a run's totals, where a script keeps its place."""

    def __init__(
        self,
        plan: AgentPlan,
        client: Callable[[Totals], ModelClient],
        adapter: MessageAdapter,
        answer_class: Any,
    ) -> None:
        declared = plan.declared
        self.name = simple_name(plan.name)
        self.provider = simple_name(declared.provider)
        self.model = declared.model
        self.client = client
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
        self.tool_chars = {
            name: len(name) + len(spec.description) + len(json_text(spec.input_schema))
            for name, spec in self.tools.items()
        }


def _spec(offer: Offer) -> ToolSpec:
    description = offer.callee.declared.description or ""
    return ToolSpec(offer.name, description, offer.parameters.json_schema, offer.result.json_schema)
