"""Context sources: passages that the host's functions add to an agent's prompt."""

from mas_actors.actors.outcomes import Failure, Final
from mas_actors.actors.scope import Scope
from mas_actors.actors.tool_call import call_tool
from mas_compiler.plan.model import AgentPlan, ToolPlan
from mas_compiler.text import storable
from mas_compiler.values import Value


async def passages_for(scope: Scope, path: str, agent: AgentPlan, query: str) -> list[Value]:
    passages = []
    for number, (source, room) in enumerate(agent.sources, 1):
        for found in await _read(scope, f"{path}/source[{number}]", source, storable(query)):
            room -= len(found["citation"])
            if room <= 0:
                break
            passages.append({"source": source.name, **found, "text": found["text"][:room]})
            room -= len(found["text"])
    return passages


async def _read(scope: Scope, path: str, source: ToolPlan, query: str) -> Value:
    """One that was unavailable stays so, since the conversation has gone on without it."""
    journal = scope.run.journal
    if journal.latest("failure", path):
        return []
    try:
        return await call_tool(scope, path, source, {"query": query}, source.policy)
    except Final:
        raise
    except Failure as failure:
        journal.add("failure.caught", path, {"error": failure.to_json()})
        return []
