"""The OpenAPI description, generated from the endpoints and the classes that they use."""

from collections import defaultdict
from importlib.metadata import version
from typing import Any

import orjson
from attrs import NOTHING, fields, frozen

from mas_actors.server.endpoints import ENDPOINTS, Endpoint, create_run
from mas_actors.views import Error
from mas_compiler import ir
from mas_compiler.builder.annotations import TypeMapper
from mas_compiler.json_schema import json_schema

_REFUSALS = {
    "401": "The token is missing or wrong.",
    "403": "A page of another origin sent it.",
    "404": "There is no such run.",
    "409": "The run's state forbids it.",
    "410": "The run has been pruned.",
    "413": "The body is too large.",
    "422": "The request is invalid.",
    "503": "The database cannot be reached, or the server is stopping.",
}


@frozen
class Refusal:
    error: Error


def describe(root_path: str) -> dict[str, Any]:
    mapper = TypeMapper()
    paths: dict[str, dict[str, Any]] = defaultdict(dict)
    for endpoint in ENDPOINTS:
        paths[endpoint.path][endpoint.method.lower()] = _operation(endpoint, mapper)
    alive = {"200": {"description": "The server is up."}, "503": {"description": _REFUSALS["503"]}}
    paths["/healthz"]["get"] = {"operationId": "health", "security": [], "responses": alive}
    every_schema = ir.Schema(tuple(ir.Field(name, ir.Named(name)) for name in mapper.types))
    definitions = orjson.dumps(json_schema(every_schema, mapper.types)["$defs"])
    return {
        "openapi": "3.1.0",
        "info": {"title": "mas-actors", "version": version("mas-actors")},
        "servers": [{"url": root_path or "/"}],
        "security": [{"token": []}],
        "paths": dict(paths),
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": orjson.loads(definitions.replace(b"#/$defs/", b"#/components/schemas/")),
        },
    }


def _operation(endpoint: Endpoint, mapper: TypeMapper) -> dict[str, Any]:
    def content(cls: type) -> dict[str, Any]:
        mapper.type_of(cls)
        return {"application/json": {"schema": {"$ref": f"#/components/schemas/{cls.__name__}"}}}

    given = content(endpoint.gives) if endpoint.gives else {"text/event-stream": {}}
    statuses = ("200", "201") if endpoint.handle is create_run else ("200",)
    responses = {status: {"description": "Done.", "content": given} for status in statuses}
    for status, meaning in _REFUSALS.items():
        responses[status] = {"description": meaning, "content": content(Refusal)}
    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "query", "schema": schema} for name, schema in endpoint.query.items()
    ]
    if "{id}" in endpoint.path:
        parameters.append(
            {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
        )
    operation: dict[str, Any] = {
        "operationId": endpoint.handle.__name__,
        "summary": endpoint.handle.__doc__,
        "parameters": parameters,
        "responses": responses,
    }
    if endpoint.takes:
        is_required = any(field.default is NOTHING for field in fields(endpoint.takes))
        operation["requestBody"] = {"required": is_required, "content": content(endpoint.takes)}
    return operation
