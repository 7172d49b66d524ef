"""What each request does. A handler's docstring is its summary in OpenAPI."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any, get_args

from attrs import Factory, asdict, frozen
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from mas_actors import errors
from mas_actors.engine import Engine
from mas_actors.journal.events import Event
from mas_actors.operations import MOST_LISTED, NOTHING
from mas_actors.redaction import PAYLOADS, withhold
from mas_actors.server import bodies
from mas_actors.submission import read_labels
from mas_actors.views import RunSummary, RunView
from mas_compiler.diagnostics import listing
from mas_compiler.ir.limits import LARGEST_COUNT
from mas_compiler.json_schema import JsonSchema, json_schema
from mas_compiler.jsontext import encode_json
from mas_stores import ENDED, Status, StoreError

KEEP_ALIVE_EVERY = 15
MAX_STREAMED_PAYLOAD = 256 * 2**10


@frozen
class RunPage:
    """`next` is the `before` of the following page."""

    runs: list[RunSummary]
    next: str | None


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


async def create_run(engine: Engine, request: Request, body: bodies.NewRun) -> Response:
    """Queue a run. 201 if it is new, 200 if it exists, 409 if it exists and differs."""
    workflow = engine.workflows.get(body.workflow)
    if workflow is None:
        message = f"this server runs only these workflows: {listing(engine.workflows)}"
        raise errors.Malformed(errors.NOT_GRANTED, message)
    handle = await engine.submit(workflow, body.input, run_id=body.id, labels=body.labels)
    return json_response((await engine.show(handle.id)).to_json(), 201 if handle.is_new else 200)


async def list_runs(engine: Engine, request: Request, body: None) -> Response:
    """List runs, newest first."""
    query: Any = request.query_params
    limit = _number(query.get("limit", "100"), "limit", 1, MOST_LISTED)
    runs = await engine.runs(
        status=query.get("status"),
        workflow=query.get("workflow"),
        labels=read_labels(query.getlist("label")),
        before=query.get("before"),
        limit=limit + 1,
    )
    page = RunPage(runs[:limit], runs[limit - 1].id if len(runs) > limit else None)
    return json_response(asdict(page))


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
    return json_response((await engine.show(_id(request))).to_json())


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
    follow = request.query_params.get("follow", "true")
    if follow not in ("true", "false"):
        raise errors.Malformed(errors.INVALID, "`follow` must be true or false")
    # Whatever is wrong with the run is said now, while there is still a status to say it with.
    async for _ in engine.events(_id(request), after=LARGEST_COUNT):
        pass
    stream = _event_stream(engine, _id(request), after, follow=follow == "true")
    return StreamingResponse(stream, 200, {"x-accel-buffering": "no"}, "text/event-stream")


async def _event_stream(
    engine: Engine, run_id: str, after: int, *, follow: bool
) -> AsyncIterator[bytes]:
    # If the engine stops, or the run is pruned, the stream ends, and the client asks again.
    with suppress(errors.Refused, StoreError):
        while True:
            is_last = not follow or await engine.status(run_id) in ENDED
            handle = engine.handle(run_id)
            async for event in handle.events(after, follow=not is_last, patience=KEEP_ALIVE_EVERY):
                after = event.seq
                yield _frame(event)
            if is_last:
                return
            yield b":\n\n"  # Only a write finds out that the client has gone.


def _frame(event: Event) -> bytes:
    for name in PAYLOADS:
        if len(encode_json(event.data.get(name))) > MAX_STREAMED_PAYLOAD:
            withhold(event.data, name, "truncated")
    content = encode_json(asdict(event, recurse=False))
    return b"id: %d\nevent: %s\ndata: %s\n\n" % (event.seq, event.kind.encode(), content)


def _id(request: Request) -> str:
    return str(request.path_params["id"])


def _number(text: str, name: str, least: int, most: int) -> int:
    if text.isascii() and text.isdecimal() and len(text) < 20 and least <= int(text) <= most:
        return int(text)
    raise errors.Malformed(errors.INVALID, f"`{name}` must be a number from {least} to {most}")


_TEXT: JsonSchema = {"type": "string"}
_FILTERS: dict[str, JsonSchema] = {
    "status": {"enum": list(get_args(Status))},
    "workflow": _TEXT,
    "label": {"type": "array", "items": _TEXT, "description": "Each is `name=value`."},
    "before": _TEXT,
    "limit": {"type": "integer", "minimum": 1, "maximum": MOST_LISTED},
}
_STREAM: dict[str, JsonSchema] = {
    "after": {"type": "integer", "minimum": 0, "maximum": LARGEST_COUNT},
    "follow": {"type": "boolean"},
}

# A run's id may hold slashes, so the bare path comes last.
ENDPOINTS = (
    Endpoint("GET", "/v1/workflows", list_workflows, gives=Workflows),
    Endpoint("POST", "/v1/runs", create_run, bodies.NewRun),
    Endpoint("GET", "/v1/runs", list_runs, gives=RunPage, query=_FILTERS),
    Endpoint("GET", "/v1/runs/{id}/events", stream_events, gives=None, query=_STREAM),
    Endpoint("POST", "/v1/runs/{id}/responses", respond, bodies.Response),
    Endpoint("POST", "/v1/runs/{id}/resolutions", resolve, bodies.Resolution),
    Endpoint("POST", "/v1/runs/{id}/signals", signal, bodies.Signal),
    Endpoint("POST", "/v1/runs/{id}/cancel", cancel),
    Endpoint("POST", "/v1/runs/{id}/resume", resume, bodies.Resumption),
    Endpoint("GET", "/v1/runs/{id}", show_run),
)
