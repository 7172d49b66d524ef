"""What outsiders tell a run: responses, signals and resolutions. Each is checked, then stored."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import orjson

from mas_actors import errors
from mas_actors.submission import check_text
from mas_actors.tools.conversion import from_python
from mas_compiler import ir
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.ir.codec import from_json
from mas_compiler.jsontext import encode_json
from mas_compiler.values import Check, Invalid
from mas_compiler.workflow import Workflow
from mas_stores import ENDED, RESOLUTION, Answer, Conflict, Run, Store, Wait, same_json

Action: TypeAlias = Literal["output", "retry", "fail"]

_FOR_PEOPLE = ("input", "approval")


class Answers:
    def __init__(self, store: Store, run: Run, workflow: Workflow[Any, Any]) -> None:
        self._store = store
        self._waits = store.waits
        self._run = run
        self._plan = workflow.plan

    async def respond(self, value: Any, path: str | None, key: str | None, by: str | None) -> None:
        """The key comes first, so that an answer sent twice cannot reach the next question."""
        check_text(path=path, key=key, by=by)
        if await self._is_repeat(value, path, key):
            return
        try:
            wait = await self._pick(_FOR_PEOPLE, path)
            answer = Answer(_encoded(value, self._check_for(wait), wait.path), key, by)
            if not await self._waits.answer(self._run, wait, answer):
                raise _too_late(wait)
        except (Conflict, errors.Refused):
            # The same answer may have been racing with itself.
            if not await self._is_repeat(value, path, key):
                raise

    async def signal(self, name: str, value: Any, key: str | None) -> None:
        check_text(name=name, key=key)
        signals = self._plan.signals
        if name not in signals:
            hint = suggest(name, signals, f"its signals are: {listing(signals)}")
            message = f"the workflow never receives `{name}`; {hint}"
            raise errors.Malformed(errors.BAD_RESPONSE, message)
        encoded = _encoded(value, self._plan.closed.check_for(signals[name]), "")
        outcome = await self._waits.signal(self._run.key, name, encoded, key)
        if outcome == "conflicting":
            raise _key_is_used(key)
        if outcome == "too late":
            raise errors.Refused(errors.BAD_RESPONSE, f"run {self._run.id} has ended")

    async def resolve(
        self,
        action: Action,
        output: Any,
        path: str | None,
        by: str | None,
        *,
        force: bool,
        seq: int | None,
    ) -> None:
        check_text(path=path, by=by)
        wait = await self._pick([RESOLUTION], path)
        if seq not in (None, wait.seq):
            message = "the call was tried again since, and is uncertain again; look at it anew"
            raise errors.Refused(errors.BAD_RESPONSE, message, wait.path)
        request = orjson.loads(wait.request)
        answer: dict[str, Any] = {"action": action}
        if action == "output":
            contract = self._plan.tools[request["tool"]].contract
            accept = partial(contract.accept, self._run.id, contract.check_input(request["args"]))
            try:
                answer["output"] = from_python(output, accept)
            except Invalid as invalid:
                message = f"that is not a result of tool `{request['tool']}`: {invalid}"
                raise errors.Malformed(errors.INVALID, message, wait.path) from None
        holder = request["holder"] if action == "retry" and not force else None
        if holder and await self._store.claims.is_present(holder):
            message = (
                "the first call may still be running in a live process; wait, or force the retry"
            )
            raise errors.Refused(errors.UNCERTAIN, message, wait.path)
        if not await self._waits.answer(self._run, wait, Answer(encode_json(answer), by=by)):
            raise errors.Refused(errors.BAD_RESPONSE, "someone else resolved it first", wait.path)

    async def _is_repeat(self, value: Any, path: str | None, key: str | None) -> bool:
        earlier = await self._waits.by_key(self._run.key, key) if key else None
        if earlier is None:
            return False
        try:
            given = _encoded(value, self._check_for(earlier), earlier.path)
            is_same = same_json(given, earlier.answer or b"null")
        except errors.Malformed:
            is_same = False
        if is_same and path in (None, earlier.path):
            return True
        raise _key_is_used(key)

    async def _pick(self, kinds: Sequence[str], path: str | None) -> Wait:
        run, is_resolution = self._run, RESOLUTION in kinds
        if not is_resolution and run.status in (*ENDED, "cancelling"):
            raise errors.Refused(errors.BAD_RESPONSE, f"run {run.id} is {run.status}")
        matching = [w for w in await self._waits.pending(run.key, path) if w.kind in kinds]
        if len(matching) == 1:
            return matching[0]
        what = "uncertain call" if is_resolution else "open question"
        if others := [w.path for w in await self._waits.pending(run.key) if w.kind in kinds]:
            message = f"give the path of an {what}: {listing(others[:20])}"
            raise errors.Refused(errors.BAD_RESPONSE, message)
        code = errors.WRONG_STATUS if is_resolution else errors.BAD_RESPONSE
        raise errors.Refused(code, f"run {run.id} has no {what}")

    def _check_for(self, wait: Wait) -> Check:
        field = from_json(ir.Field, {"name": "answer", "type": orjson.loads(wait.request)["type"]})
        return self._plan.closed.check_for(field.type)


def _encoded(value: Any, check: Check, path: str) -> bytes:
    try:
        return encode_json(from_python(value, check))
    except Invalid as invalid:
        raise errors.Malformed(
            errors.BAD_RESPONSE, f"the value is invalid: {invalid}", path
        ) from None


def _too_late(wait: Wait) -> errors.Refused:
    message = "the question has been answered, has expired or was withdrawn"
    return errors.Refused(errors.BAD_RESPONSE, message, wait.path)


def _key_is_used(key: str | None) -> errors.Refused:
    return errors.Refused(errors.BAD_RESPONSE, f"the key {key!r} was used for something else")
