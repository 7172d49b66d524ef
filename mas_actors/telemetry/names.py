"""Every name that spans and metrics use. Those under `gen_ai` are OpenTelemetry's conventions."""

from typing import Final

SCOPE: Final = "mas_actors"

INVOKE_WORKFLOW: Final = "invoke_workflow"
INVOKE_AGENT: Final = "invoke_agent"
EXECUTE_TOOL: Final = "execute_tool"
CHAT: Final = "chat"
GENERATE_CONTENT: Final = "generate_content"
STEP: Final = "step"
WAIT: Final = "wait"

OPERATION: Final = "gen_ai.operation.name"
WORKFLOW: Final = "gen_ai.workflow.name"
AGENT: Final = "gen_ai.agent.name"
AGENT_ID: Final = "gen_ai.agent.id"
CONVERSATION: Final = "gen_ai.conversation.id"
PROVIDER: Final = "gen_ai.provider.name"
REQUEST_MODEL: Final = "gen_ai.request.model"
MAX_TOKENS: Final = "gen_ai.request.max_tokens"
RESPONSE_MODEL: Final = "gen_ai.response.model"
RESPONSE_ID: Final = "gen_ai.response.id"
FINISH_REASONS: Final = "gen_ai.response.finish_reasons"
TOKEN_TYPE: Final = "gen_ai.token.type"
TOOL: Final = "gen_ai.tool.name"
TOOL_CALL_ID: Final = "gen_ai.tool.call.id"
TOOL_TYPE: Final = "gen_ai.tool.type"
ERROR_TYPE: Final = "error.type"

# By the journal's names for them.
USAGE: Final = {
    "input": "gen_ai.usage.input_tokens",
    "output": "gen_ai.usage.output_tokens",
    "cached": "gen_ai.usage.cache_read.input_tokens",
    "cache_write": "gen_ai.usage.cache_write.input_tokens",
    "reasoning": "gen_ai.usage.reasoning.output_tokens",
}
PROVIDERS: Final = {"openai_responses": "openai", "gemini": "gcp.gemini"}

INPUT_MESSAGES: Final = "gen_ai.input.messages"
OUTPUT_MESSAGES: Final = "gen_ai.output.messages"
TOOL_ARGUMENTS: Final = "gen_ai.tool.call.arguments"
TOOL_RESULT: Final = "gen_ai.tool.call.result"

RUN_ID: Final = "mas.run.id"
VERSION: Final = "mas.workflow.version"
PATH: Final = "mas.path"
STATUS: Final = "mas.status"
ATTEMPT: Final = "mas.attempt"
EFFECT: Final = "mas.tool.effect"
COST: Final = "mas.cost"
INPUT: Final = "mas.input"
OUTPUT: Final = "mas.output"

TOKENS_METRIC: Final = "gen_ai.client.token.usage"
REQUEST_DURATION_METRIC: Final = "gen_ai.client.operation.duration"
COST_METRIC: Final = "mas.cost"
COMMIT_DURATION_METRIC: Final = "mas.commit.duration"
ACTIVE_METRIC: Final = "mas.runs.active"
QUEUED_METRIC: Final = "mas.runs.queued"
WAITING_METRIC: Final = "mas.runs.waiting"
ENDED_METRIC: Final = "mas.runs.ended"

PAYLOADS_VARIABLE: Final = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
