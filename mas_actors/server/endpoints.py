"""What each request does. A handler's docstring is its summary in OpenAPI."""

from collections.abc import Awaitable, Callable
from typing import Any, get_args

from attrs import Factory, asdict, frozen
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from mas_actors import errors
from mas_actors.engine import Engine
from mas_actors.operations import MOST_LISTED, NOTHING
from mas_actors.outline import Outline
from mas_actors.server import bodies
from mas_actors.server.streams import event_stream
from mas_actors.submission import read_labels
from mas_actors.telemetry.callers import current_traceparent
from mas_actors.views import Need, RunSummary, RunView, Spend, WaitingRun
from mas_compiler.diagnostics import listing
from mas_compiler.ir.limits import LARGEST_COUNT
from mas_compiler.json_schema import JsonSchema, json_schema
from mas_compiler.jsontext import encode_json
from mas_stores import Status


@frozen
class ListedRun(RunSummary):
    spend: Spend | None = None


@frozen
class RunPage:
    """`next` is the `before` of the following page."""

    runs: list[ListedRun]
    next: str | None


@frozen
class InboxPage:
    """`next` is the `after` of the following page."""

    runs: list[WaitingRun]
    next: str | None


@frozen
class InboxCounts:
    resolution: int
    approval: int
    input: int
    signal: int


@frozen
class Served:
    name: str
    version: str
    description: str | None
    input_schema: Any
    output_schema: Any


@frozen
class Workflows:
    workflows: list[Served]


@frozen
class Endpoint:
    """`gives` is `None` for a stream of events. `query` has each parameter's JSON Schema."""

    method: str
    path: str
    handle: Callable[[Engine, Request, Any], Awaitable[Response]]
    takes: type | None = None
    gives: type | None = RunView
    query: dict[str, JsonSchema] = Factory(dict)


def json_response(content: object, status: int = 200) -> Response:
    return Response(encode_json(content), status, media_type="application/json")


def wants_attempts(request: Request) -> bool:
    return _flag(request, "attempts", default=True)


async def create_run(engine: Engine, request: Request, body: bodies.NewRun) -> Response:
    """Queue a run. 201 if it is new, 200 if it exists, 409 if it exists and differs."""
    workflow = engine.workflows.get(body.workflow)
    if workflow is None:
        message = f"this server runs only these workflows: {listing(engine.workflows)}"
        raise errors.Malformed(errors.NOT_GRANTED, message)
    # A host that traces its requests has put a span of its own under the caller's.
    caller = current_traceparent() or request.headers.get("traceparent")
    handle = await engine.submit(
        workflow, body.input, run_id=body.id, labels=body.labels, traceparent=caller
    )
    view = await engine.show(handle.id, attempts=wants_attempts(request))
    return json_response(view.to_json(), 201 if handle.is_new else 200)


async def list_runs(engine: Engine, request: Request, body: None) -> Response:
    """List runs, newest first."""
    query: Any = request.query_params
    limit = _limit(request)
    runs = await engine.runs(
        status=query.get("status"),
        workflow=query.get("workflow"),
        labels=read_labels(query.getlist("label")),
        before=query.get("before"),
        limit=limit + 1,
    )
    listed = [run.to_json() for run in runs[:limit]]
    if _flag(request, "spend", default=False):
        for run in listed:
            run["spend"] = asdict(await engine.spend(run["id"]))
    return json_response({"runs": listed, "next": listed[-1]["id"] if len(runs) > limit else None})


async def list_inbox(engine: Engine, request: Request, body: None) -> Response:
    """List the runs that need an answer, an approval, a signal or a resolution, oldest first."""
    query: Any = request.query_params
    limit = _limit(request)
    runs = await engine.inbox(kind=query.get("kind"), after=query.get("after"), limit=limit + 1)
    following = runs[limit - 1].run.id if len(runs) > limit else None
    return json_response({"runs": [run.to_json() for run in runs[:limit]], "next": following})


async def count_inbox(engine: Engine, request: Request, body: None) -> Response:
    """Count the open waits of each kind, up to 1,000."""
    return json_response(await engine.inbox_counts())


async def list_workflows(engine: Engine, request: Request, body: None) -> Response:
    """List the workflows that this server runs."""
    served = []
    for workflow in engine.workflows.values():
        entry, types = workflow.plan.entry.declared, workflow.document.types
        schemas = json_schema(entry.input, types), json_schema(entry.output, types)
        served.append(Served(workflow.name, workflow.version, entry.description, *schemas))
    return json_response(asdict(Workflows(served)))


async def show_run(engine: Engine, request: Request, body: object) -> Response:
    """Show a run."""
    view = await engine.show(_id(request), attempts=wants_attempts(request))
    return json_response(view.to_json())


async def show_outline(engine: Engine, request: Request, body: None) -> Response:
    """Show a run's workflow as steps in series and side by side, and the signals that it takes."""
    return json_response(asdict(await engine.outline(_id(request))))


async def respond(engine: Engine, request: Request, body: bodies.Response) -> Response:
    """Answer a question or an approval."""
    await engine.respond(_id(request), body.value, body.path, key=body.key, by=body.by)
    return await show_run(engine, request, None)


async def resolve(engine: Engine, request: Request, body: bodies.Resolution) -> Response:
    """Settle an uncertain call."""
    if (body.action == "output") == (body.output is NOTHING):
        raise errors.Malformed(
            errors.INVALID, "`output` goes with the action `output`, and no other"
        )
    await engine.resolve(
        _id(request),
        body.path,
        output=body.output,
        retry=body.action == "retry",
        fail=body.action == "fail",
        force=bool(body.force),
        seq=body.seq,
        by=body.by,
    )
    return await show_run(engine, request, None)


async def signal(engine: Engine, request: Request, body: bodies.Signal) -> Response:
    """Send a signal. It is kept until the run reads it."""
    await engine.signal(_id(request), body.name, body.value, key=body.key)
    return await show_run(engine, request, None)


async def cancel(engine: Engine, request: Request, body: None) -> Response:
    """Cancel a run. It is `cancelling` until its calls in flight have ended."""
    was_told = await engine.cancel(_id(request), wait=False)
    if not was_told and (status := await engine.status(_id(request))) != "cancelled":
        raise errors.Refused(errors.WRONG_STATUS, f"the run has {status} already")
    return await show_run(engine, request, None)


async def resume(engine: Engine, request: Request, body: bodies.Resumption) -> Response:
    """Continue a failed or interrupted run. `limits` top up its caps."""
    run_id = _id(request)
    if (name := (await engine.workflow(run_id)).name) not in engine.workflows:
        raise errors.Refused(errors.NOT_GRANTED, f"this server does not run workflow `{name}`")
    if (status := await engine.status(run_id)) in ("completed", "cancelled"):
        raise errors.Refused(errors.WRONG_STATUS, f"the run is {status}")
    await engine.requeue(run_id, limits=body.limits)
    return await show_run(engine, request, None)


async def stream_events(engine: Engine, request: Request, body: None) -> Response:
    """Follow a run's events, as server-sent events. It honours `Last-Event-ID`."""
    last_seen = request.headers.get("last-event-id") or request.query_params.get("after", "0")
    after = _number(last_seen, "after", 0, LARGEST_COUNT)
    follow = _flag(request, "follow", default=True)
    # Whatever is wrong with the run is said now, while there is still a status to say it with.
    async for _ in engine.events(_id(request), after=LARGEST_COUNT):
        pass
    stream = event_stream(engine, _id(request), after, follow=follow)
    return StreamingResponse(stream, 200, {"x-accel-buffering": "no"}, "text/event-stream")


def _id(request: Request) -> str:
    return str(request.path_params["id"])


def _limit(request: Request) -> int:
    return _number(request.query_params.get("limit", "100"), "limit", 1, MOST_LISTED)


def _flag(request: Request, name: str, *, default: bool) -> bool:
    given = request.query_params.get(name)
    if given not in (None, "true", "false"):
        raise errors.Malformed(errors.INVALID, f"`{name}` must be true or false")
    return default if given is None else given == "true"


def _number(text: str, name: str, least: int, most: int) -> int:
    if text.isascii() and text.isdecimal() and len(text) < 20 and least <= int(text) <= most:
        return int(text)
    raise errors.Malformed(errors.INVALID, f"`{name}` must be a number from {least} to {most}")


_TEXT: JsonSchema = {"type": "string"}
_FLAG: JsonSchema = {"type": "boolean"}
_LIMIT: JsonSchema = {"type": "integer", "minimum": 1, "maximum": MOST_LISTED}
_VIEW: dict[str, JsonSchema] = {"attempts": _FLAG}
_NEEDS: dict[str, JsonSchema] = {
    "kind": {"enum": list(get_args(Need))},
    "after": _TEXT,
    "limit": _LIMIT,
}
_FILTERS: dict[str, JsonSchema] = {
    "status": {"enum": list(get_args(Status))},
    "workflow": _TEXT,
    "label": {"type": "array", "items": _TEXT, "description": "Each is `name=value`."},
    "before": _TEXT,
    "limit": _LIMIT,
    "spend": _FLAG,
}
_STREAM: dict[str, JsonSchema] = {
    "after": {"type": "integer", "minimum": 0, "maximum": LARGEST_COUNT},
    "follow": _FLAG,
}

# A run's id may hold slashes, so the bare path comes last.
ENDPOINTS = (
    Endpoint("GET", "/v1/workflows", list_workflows, gives=Workflows),
    Endpoint("POST", "/v1/runs", create_run, bodies.NewRun, query=_VIEW),
    Endpoint("GET", "/v1/runs", list_runs, gives=RunPage, query=_FILTERS),
    Endpoint("GET", "/v1/inbox", list_inbox, gives=InboxPage, query=_NEEDS),
    Endpoint("GET", "/v1/inbox/counts", count_inbox, gives=InboxCounts),
    Endpoint("GET", "/v1/runs/{id}/outline", show_outline, gives=Outline),
    Endpoint("GET", "/v1/runs/{id}/events", stream_events, gives=None, query=_STREAM),
    Endpoint("POST", "/v1/runs/{id}/responses", respond, bodies.Response, query=_VIEW),
    Endpoint("POST", "/v1/runs/{id}/resolutions", resolve, bodies.Resolution, query=_VIEW),
    Endpoint("POST", "/v1/runs/{id}/signals", signal, bodies.Signal, query=_VIEW),
    Endpoint("POST", "/v1/runs/{id}/cancel", cancel, query=_VIEW),
    Endpoint("POST", "/v1/runs/{id}/resume", resume, bodies.Resumption, query=_VIEW),
    Endpoint("GET", "/v1/runs/{id}", show_run, query=_VIEW),
)
