import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest

from mas_actors.server.bodies import MAX_BODY_BYTES

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


def test_without_the_token_nothing_is_read_or_changed(api):
    before = api.waiting("guarded")
    described = api.get("/openapi.json").json()["paths"].keys() - {"/healthz"}
    paths = [path.replace("{id}", "guarded") for path in described]
    right = api.headers["authorization"]
    for given in (None, "Bearer", right[:-1], f"{right}x", right.replace("Bearer", "Basic")):
        for path in [*paths, "/console/nothing.js", "/openapi.json", "/v1/runs/", "/nothing"]:
            for method in METHODS:
                request = api.build_request(method, path, json={"value": {"approved": True}})
                del request.headers["authorization"]
                request.headers.update({"authorization": given} if given else {})
                response = api.send(request)
                assert response.status_code == 401, (given, method, path)
                assert "guarded" not in response.text
    assert api.get("/v1/runs/guarded").json() == before
    assert api.get("/healthz", headers={"authorization": ""}).json() == {"status": "ok"}


@pytest.mark.parametrize("is_declared", [True, False])
def test_an_oversized_body_is_refused_before_it_has_been_sent(api, is_declared):
    with closing(HTTPConnection("127.0.0.1", api.base_url.port, timeout=30)) as connection:
        connection.putrequest("POST", "/v1/runs")
        connection.putheader("authorization", api.headers["authorization"])
        if is_declared:
            connection.putheader("content-length", MAX_BODY_BYTES + 1)
            connection.endheaders()
        else:
            connection.putheader("transfer-encoding", "chunked")
            connection.endheaders(b"%x\r\n" % (10 * MAX_BODY_BYTES) + b" " * (MAX_BODY_BYTES + 1))
        with connection.getresponse() as response:
            assert (response.status, response.will_close) == (413, True)


def test_a_body_that_is_cut_short_does_nothing(api):
    body = '{"workflow": "Desk", "id": "cut", "input": {"amount": 1}}'
    head = f"authorization: {api.headers['authorization']}\r\ncontent-length: 999\r\nhost: here"
    with socket.create_connection(("127.0.0.1", api.base_url.port), 30) as connection:
        connection.sendall(f"POST /v1/runs HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1000)
    assert api.get("/v1/runs/cut").status_code == 404
