import re
import socket
from pathlib import Path

from support.command import mas


def test_a_generated_token_is_printed_and_works(serve):
    with serve(token="") as server:
        [token] = re.findall(r"^token: (\S{32,})$", server.banner, re.MULTILINE)
        assert server.url.startswith("http://127.0.0.1:")
        assert f"the console is at {server.url}/\n" in server.banner
        assert server.api.get("/v1/runs").status_code == 401
        assert server.api.get("/v1/runs", headers={"authorization": f"Bearer {token}"}).is_success


def test_sigterm_drains_with_a_stream_open_and_the_next_server_goes_on(serve):
    with serve() as server:
        server.api.waiting("r1")
        with server.api.stream("GET", "/v1/runs/r1/events") as stream:
            lines = stream.iter_lines()
            assert "event: execution.suspended" in lines
            server.terminate()
            assert "event: execution.ended" not in lines
        stopped = server.finish()
    assert (stopped.status, stopped.stdout, stopped.stderr) == (0, "", "draining\n")
    assert server.api.headers["authorization"].split()[1] not in server.banner

    Path("hook.py").write_text("def hide(name, value): return 'hidden'")
    with serve("--redact", "hook.py:hide") as server:
        server.api.approve("r1")
        assert server.api.until("r1", "completed")["output"] == "hidden"


def test_a_port_in_use_stops_it_before_it_opens_the_database(mail):
    mail("workflow Main { input Int output Int finish with input }")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = mas("serve", "main.mail", "--port", port)
    assert refused.status == 1
    assert f"cannot listen on 127.0.0.1:{port}: Address already in use" in refused.stderr
    assert not Path(".mas").exists()


def test_a_database_outage_is_a_503_that_an_open_stream_outlasts(serve, cluster):
    with serve("--db", cluster.emptied()) as server:
        api = server.api
        api.waiting("r1")
        with api.stream("GET", "/v1/runs/r1/events") as stream:
            lines = stream.iter_lines()
            assert "event: execution.suspended" in lines
            cluster.stop()
            try:
                assert api.get("/v1/runs/r1").status_code == 503
                assert api.tell("r1", "cancel").status_code == 503
            finally:
                cluster.start()
            api.approve("r1")
            assert "event: execution.ended" in lines
