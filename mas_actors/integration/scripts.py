"""The scripts in a `run` message. A mistake in them must never reach a provider that charges."""

from typing import Any

from mas_actors import errors
from mas_actors.integration.messages import Run
from mas_actors.models.simulated import Script, read_scripts
from mas_compiler import ir
from mas_compiler.diagnostics import listing
from mas_compiler.ir.declarations import simple_name

_NAMED = "provider_config.providers.Name.script"


def scripts_in(run: Run, document: ir.Document) -> dict[str, Script]:
    """By the name of the provider that each stands in for. Raises `Refused`."""
    if run.provider is not None:
        message = 'remove "provider" from the run message; providers are declared in the .mail file'
        raise errors.Refused("MAIL-PROTO-001", message)
    config = _object(run.provider_config, "provider_config", "providers", "script")
    scripts = _named_scripts(config.get("providers"), document)
    if config.get("script") is not None:
        scripts.setdefault(_only_simulated(document), config["script"])
    return read_scripts(scripts)


def _named_scripts(providers: object, document: ir.Document) -> dict[str, Any]:
    declared = dict.fromkeys(map(simple_name, document.providers))
    scripts = {}
    for name, entry in _object(providers, "provider_config.providers").items():
        if name not in declared and name not in document.providers:
            message = f"`{name}` is not a declared provider; those are: {listing(declared)}"
            raise errors.Refused("MAIL-PROTO-003", f"in provider_config.providers, {message}")
        script = _object(entry, f"provider_config.providers.{name}", "script").get("script")
        if script is not None:
            scripts[name] = script
    return scripts


def _only_simulated(document: ir.Document) -> str:
    providers = document.providers.items()
    simulated = [name for name, found in providers if isinstance(found, ir.SimulatedProvider)]
    if len(simulated) != 1:
        message = (
            "provider_config.script needs exactly one simulated provider, and the workflow has "
            f"{len(simulated)}; write {_NAMED}"
        )
        raise errors.Refused("MAIL-PROTO-002", message)
    return simulated[0]


def _object(given: object, where: str, *members: str) -> dict[str, Any]:
    """Null counts as empty. If `members` are named, it may have no others."""
    if given is None:
        return {}
    if not isinstance(given, dict):
        raise errors.Malformed(errors.INVALID, f"{where} must be an object, as in {_NAMED}")
    if members and (unknown := [name for name in given if name not in members]):
        message = f"{where} has no member `{unknown[0]}`; it takes {listing(members)}"
        raise errors.Malformed(errors.INVALID, message)
    return given
