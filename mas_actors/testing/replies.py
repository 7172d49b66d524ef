"""Models that say what a test tells them to."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from mas_actors.models.messages import (
    ModelError,
    ModelReply,
    ModelRequest,
    ToolCall,
    ToolResult,
)
from mas_actors.testing.ledger import Unexpected
from mas_compiler.builder.plain import plain
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.ir.declarations import simple_name
from mas_compiler.jsontext import json_text
from mas_compiler.text import composed, shorten
from mas_compiler.workflow import Workflow

Script: TypeAlias = Sequence[ModelReply | ModelError] | Callable[[ModelRequest], Any]
Replies: TypeAlias = Mapping[Any, Sequence[Any] | Callable[[ModelRequest], Any]]


def use(tool: object, /, **arguments: Any) -> ToolCall:
    """A reply that calls a tool, an agent or a workflow, given as itself or by name."""
    return ToolCall(name_of(tool), json_text(plain(arguments)))


def name_of(named: object) -> str:
    name = named if isinstance(named, str) else getattr(named, "name", None)
    name = name or getattr(named, "__name__", None)
    if not isinstance(name, str):
        raise TypeError(f"expected a tool, an agent or a name, got {named!r}")
    return composed(name)


def read_replies(replies: Replies, workflow: Workflow[Any, Any]) -> dict[str, Script]:
    """By the name that an agent's requests carry."""
    agents = [simple_name(plan.name) for plan in workflow.plan.agents]
    scripts: dict[str, Script] = {}
    for agent, given in replies.items():
        name = simple_name(name_of(agent))
        if name not in agents:
            hint = suggest(name, agents, f"its agents are: {listing(agents)}")
            raise ValueError(f"`replies` names `{name}`, which is no agent of the workflow; {hint}")
        if not (callable(given) or isinstance(given, list)):
            raise TypeError(f"give the replies of `{name}` as a list, or a function of the request")
        scripts[name] = given if callable(given) else [_as_reply(reply) for reply in given]
    return scripts


class ScriptedAgents:
    """One trial's place in each script. A request that a crash lost gets the same reply again."""

    def __init__(self, scripts: Mapping[str, Script]) -> None:
        self._scripts = scripts
        self._places: Counter[str] = Counter()
        self._given: dict[str, ModelReply] = {}

    def reply(self, path: str, request: ModelRequest) -> ModelReply:
        if path not in self._given:
            reply = self._next(path, request)
            if isinstance(reply, ModelError):
                raise reply
            self._given[path] = reply
        return self._given[path]

    def _next(self, path: str, request: ModelRequest) -> ModelReply | ModelError:
        agent = request.agent
        script, place = self._scripts.get(agent, ()), self._places[agent]
        if callable(script):
            try:
                return _as_reply(script(request))
            except ModelError as error:
                return error
            except Exception as error:
                what = f"the function that replies for `{agent}` raised {error!r} at `{path}`"
                raise Unexpected(what) from error
        if place >= len(script):
            # Most often an earlier reply was rejected, and this message says why.
            last = request.messages[-1]
            told = shorten(last.content if isinstance(last, ToolResult) else last.text, 300)
            raise Unexpected(
                f"agent `{agent}` needs reply {place + 1} at `{path}`, and `replies` has "
                f"{len(script) or 'none'} for it. It was last told {told!r}"
            )
        self._places[agent] += 1
        return script[place]


def _as_reply(given: Any) -> ModelReply | ModelError:
    match given:
        case ModelReply() | ModelError():
            return given
        case ToolCall():
            return ModelReply(tool_calls=(given,))
        case [ToolCall(), *_] if all(isinstance(call, ToolCall) for call in given):
            return ModelReply(tool_calls=tuple(given))
    answer = plain(given)
    try:
        return ModelReply(answer if isinstance(answer, str) else json_text(answer))
    except TypeError:
        raise TypeError(f"a model cannot reply with {given!r}, which JSON cannot hold") from None
