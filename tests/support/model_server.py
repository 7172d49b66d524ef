"""A model server on loopback that is as strict about requests as the real ones.

    with ModelServer(call("Look", id="A1"), answer("done")) as server:
        ...  # run `server.provider + source`, with KEY in the variable KEY_VARIABLE
    assert len(server.requests) == 2

A request that breaks the protocol gets a 400, and fails the test when the block ends.
"""

import json
import re
import shutil
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import EXAMPLES

KEY_VARIABLE = "MODEL_KEY"
KEY = "sk-test/4f9a+27c1d0b8e6"
PATIENCE = 60

# Never answered: the request stays in flight until the server stops.
HANG = object()
# The connection is closed in place of a reply, or of the next chunk.
DROP = object()


class Chunks(list):
    """Bytes that reach the client piece by piece. `HANG` or `DROP` may be the last."""


@dataclass
class Reply:
    """`body` is sent as it is if it is text or `Chunks`, and otherwise as JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(text=None, calls=(), finish_reason=None):
    """`calls` are `(id, name, arguments as text)`."""
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id_, name, arguments in calls
        ]
    reason = finish_reason or ("tool_calls" if calls else "stop")
    return Reply({"choices": [{"index": 0, "message": message, "finish_reason": reason}]})


def answer(value):
    return completion(value if isinstance(value, str) else json.dumps(value))


def call(tool, /, **arguments):
    return completion(calls=[(f"id_{tool}", tool, json.dumps(arguments))])


def provider_at(base_url):
    """The source of the refund example's provider, `Chat`, for another server."""
    source = (EXAMPLES / "refund/local_model.mail").read_text("utf-8")
    return re.sub(r'base_url "[^"]*"', f'base_url "{base_url}"', source)


def refund_example_at(base_url, folder):
    """Copies the refund example into `folder`, and points it at another server."""
    shutil.copytree(EXAMPLES / "refund", folder, dirs_exist_ok=True)
    (folder / "local_model.mail").write_text(provider_at(base_url), "utf-8")


def chat_violations(path, headers, body):
    """What OpenAI's Chat Completions would refuse."""
    if path != "/v1/chat/completions":
        yield f"unknown path {path}"
    if headers["Authorization"] != f"Bearer {KEY}":
        yield "wrong Authorization header"
    if headers["Content-Type"] != "application/json":
        yield "wrong Content-Type header"
    yield from _keys(body, {"model", "messages"}, {"max_tokens", "temperature", "tools"})
    if "tools" in body and not body["tools"]:
        yield "an empty list of tools"
    for offered in body.get("tools", ()):
        yield from _keys(offered, {"type", "function"})
        yield from _keys(offered["function"], {"name", "parameters"}, {"description"})
        if offered["function"]["parameters"]["type"] != "object":
            yield "parameters that are not an object"
    yield from _history_violations(body["messages"])


def _history_violations(messages):
    used, unanswered = set(), set()
    for message in messages:
        role = message["role"]
        if not isinstance(message["content"], str):
            yield f"{role} content that is not a string"
        if role == "tool":
            yield from _keys(message, {"role", "content", "tool_call_id"})
            if message["tool_call_id"] not in unanswered:
                yield f"a result for {message['tool_call_id']}, which awaits none"
            unanswered.discard(message["tool_call_id"])
            continue
        if unanswered:
            yield f"no result for {sorted(unanswered)}"
        yield from _keys(
            message, {"role", "content"}, {"tool_calls"} if role == "assistant" else ()
        )
        if not message.get("tool_calls", message["content"]):
            yield f"an empty {role} message, or list of calls"
        for made in message.get("tool_calls", ()):
            yield from _keys(made, {"id", "type", "function"})
            yield from _keys(made["function"], {"name", "arguments"})
            if not isinstance(json.loads(made["function"]["arguments"]), dict):
                yield "arguments that are not an object"
            if not made["id"] or made["id"] in used:
                yield f"the call id {made['id']!r} is empty or used twice"
            used.add(made["id"])
            unanswered.add(made["id"])
    if unanswered or messages[-1]["role"] not in ("user", "tool"):
        yield "the history does not end with a question, or with every result"


def _keys(value, required, optional=()):
    if not required <= value.keys() <= {*required, *optional}:
        yield f"the keys {sorted(value)} where {sorted(required)} are expected"


class ModelServer(ThreadingHTTPServer):
    """Gives `replies` in order, then `otherwise`: a reply, or a function from a body to one.

    `requests` holds the bodies received. `check` finds violations, for another protocol.
    With `keep_alive`, a connection stays open for as long as the client likes.
    """

    request_queue_size = 512
    daemon_threads = False

    def __init__(self, *replies, otherwise=None, check=chat_violations, keep_alive=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.keep_alive = keep_alive
        self.connections = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.provider = provider_at(self.url)
        self.replies = list(replies)
        self.otherwise = otherwise
        self.check = check
        self.requests = []
        self.violations = []
        self.stopping = threading.Event()
        self._arrival = threading.Condition()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        self.shutdown()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RD)
        self.server_close()
        assert not self.violations, self.violations

    def process_request(self, request, client_address):
        self.connections.append(request)
        super().process_request(request, client_address)

    def wait_for_requests(self, count):
        with self._arrival:
            assert self._arrival.wait_for(lambda: len(self.requests) >= count, PATIENCE)

    def reply_to(self, path, headers, content):
        body = None
        try:
            body = json.loads(content)
            violations = list(self.check(path, headers, body))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            violations = [f"malformed: {error!r}"]
        with self._arrival:
            reply = self.replies.pop(0) if self.replies else self.otherwise
            self.violations += violations if reply else ["a request that nobody expected"]
            self.requests.append(body)
            self._arrival.notify_all()
        if violations or not reply:
            return Reply({"error": violations}, 400)
        return reply(body) if callable(reply) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # The client was killed, or has heard enough.
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        content = self.rfile.read(length)
        if len(content) < length:
            raise ConnectionError
        reply = self.server.reply_to(self.path, self.headers, content)
        self._stop_at(reply)
        if isinstance(reply.body, Chunks):
            self._begin(reply, {"Transfer-Encoding": "chunked"})
            for chunk in [*reply.body, b""]:
                self._stop_at(chunk)
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        else:
            sent = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
            self._begin(reply, {"Content-Length": len(sent)})
            self.wfile.write(sent)

    def _begin(self, reply, framing):
        self.send_response_only(reply.status)
        closing = {} if self.server.keep_alive else {"Connection": "close"}
        for name, value in (framing | closing | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stop_at(self, mark):
        if mark is HANG:
            self.server.stopping.wait()
        if mark is HANG or mark is DROP:
            raise ConnectionError

    def log_message(self, *arguments):
        pass
