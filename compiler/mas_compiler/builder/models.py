"""Providers, and what an agent says about its models."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict, Unpack

from attrs import evolve

from mas_compiler import ir
from mas_compiler.builder.trace import Trace, here, refuse_unknown_options
from mas_compiler.ir.declarations import options_text
from mas_compiler.ir.limits import as_amount


class ProviderOptions(TypedDict, total=False):
    """`key_variable` names the environment variable that holds the key."""

    base_url: str
    key_variable: str
    stream: bool
    concurrency: int
    requests_per_minute: int
    tokens_per_minute: int
    retry: int
    timeout: str


class Provider:
    """`Provider("Main", "openai")`. With no type, a client that the host binds by this name."""

    def __init__(
        self,
        name: str,
        type: ir.Api | Literal["host", "simulated"] | ir.Provider = "host",
        **options: Unpack[ProviderOptions],
    ) -> None:
        refuse_unknown_options("a Provider", options, ProviderOptions)
        self.name = name
        members: dict[str, Any] = {**options, "origin": here()}
        self.definition: ir.Provider = evolve(_definition_of(type), **members)

    def __repr__(self) -> str:
        return f"<provider {self.name}>"


def _definition_of(type_: ir.Api | Literal["host", "simulated"] | ir.Provider) -> ir.Provider:
    match type_:
        case "host":
            return ir.HostProvider()
        case "simulated":
            return ir.SimulatedProvider()
        case str():
            return ir.BuiltInProvider(type_)
    return type_


class ModelOptions(TypedDict, total=False):
    """`options` is JSON that joins each request."""

    max_tokens: int
    temperature: float
    options: Mapping[str, Any]
    price: ir.Price


class Model:
    """An agent's `fallback`. It shares none of the agent's settings."""

    def __init__(self, provider: object, model: str, **options: Unpack[ModelOptions]) -> None:
        refuse_unknown_options("a Model", options, ModelOptions)
        self._provider = provider
        self._model = model
        self._options = options
        self._origin = here()

    def declare(self, client_name: str, trace: Trace) -> ir.Model:
        provider = declare_provider(self._provider, client_name, trace)
        return ir.Model(provider, self._model, origin=self._origin, **settings_of(self._options))


def settings_of(given: ModelOptions) -> dict[str, Any]:
    settings: dict[str, Any] = {"max_tokens": given.get("max_tokens"), "price": given.get("price")}
    settings["temperature"] = as_amount(given.get("temperature"))
    if "options" in given:
        settings["options"] = options_text(given["options"])
    return settings


def declare_provider(given: object, client_name: str, trace: Trace) -> str:
    """A client goes by `client_name`, since two may be of one class."""
    if isinstance(given, Provider | str):
        provider = Provider(given) if isinstance(given, str) else given
    else:
        provider = Provider(client_name)
        trace.clients[client_name] = given
    trace.declare("providers", {provider.name: provider.definition})
    return provider.name
