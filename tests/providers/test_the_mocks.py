"""The other tests rest on what the mocks refuse."""

import pytest

from mas_compiler import ir
from support.apis import APIS, Call
from support.apis.base import Result, pairing_violations
from support.model_server import KEY_VARIABLE


async def test_an_unknown_member_deep_in_a_request_is_refused(api, unsent):
    mock = APIS[api]
    request = await unsent(ir.BuiltInProvider(api, key_variable=KEY_VARIABLE))
    sent = request.url.raw_path.decode(), request.headers, request.body
    assert list(mock.violations(*sent)) == []
    [key] = request.body.keys() & {"messages", "input", "contents"}
    request.body[key][-1]["unknown"] = 1
    with pytest.raises(ValueError, match="unknown"):
        list(mock.violations(*sent))


def test_each_call_needs_exactly_one_result():
    asked = ["user", Call("a", "Look", "{}"), Call("b", "Look", "{}"), Result("a", 7)]
    assert not any(pairing_violations([*asked, Result("b", 7)]))
    assert any(pairing_violations(asked))
    assert any(pairing_violations([*asked, "user", Result("b", 7)]))
    assert any(pairing_violations([*asked, Result("b", 7), Result("b", 7)]))
