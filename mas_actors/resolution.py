"""An operator's word on an uncertain call."""

from collections.abc import Sequence
from functools import partial
from time import time
from typing import Any, Literal

import orjson

from mas_actors import errors
from mas_actors.actors.uncertainty import RESOLUTION
from mas_actors.tools.conversion import from_python
from mas_compiler.diagnostics import listing
from mas_compiler.jsontext import encode_json
from mas_compiler.values import Invalid
from mas_compiler.workflow import Workflow
from mas_stores import Run, Store, Wait

Action = Literal["output", "retry", "fail"]


async def resolve(
    store: Store,
    run: Run,
    workflow: Workflow[Any, Any],
    path: str | None,
    action: Action,
    output: Any,
    *,
    force: bool,
) -> None:
    wait = _pick(run, [w for w in await store.pending(run.key) if w.kind == RESOLUTION], path)
    request = orjson.loads(wait.request)
    answer: dict[str, Any] = {"action": action}
    if action == "output":
        contract = workflow.plan.tools[request["tool"]].contract
        accept = partial(contract.accept, run.id, contract.check_input(request["args"]))
        try:
            answer["output"] = from_python(output, accept)
        except Invalid as invalid:
            message = f"that is not a result of tool `{request['tool']}`: {invalid}"
            raise errors.Refused(errors.INVALID, message, wait.path) from None
    holder = request["holder"]
    if action == "retry" and not force and holder and await store.is_present(holder):
        message = "the first call may still be running in a live process; wait, or force the retry"
        raise errors.Refused(errors.UNCERTAIN, message, wait.path)
    if not await store.settle(wait, encode_json(answer), time()):
        raise errors.Refused(errors.BAD_RESPONSE, "someone else resolved it first", wait.path)


def _pick(run: Run, uncertain: Sequence[Wait], path: str | None) -> Wait:
    matching = [wait for wait in uncertain if path in (None, wait.path)]
    if len(matching) == 1:
        return matching[0]
    if not uncertain:
        raise errors.Refused(errors.WRONG_STATUS, f"run {run.id} has no uncertain call")
    paths = listing(wait.path for wait in uncertain)
    raise errors.Refused(errors.BAD_RESPONSE, f"give the path of an uncertain call: {paths}")
