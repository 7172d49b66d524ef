import json
import random
from itertools import pairwise

from support.apis.anthropic import Anthropic
from support.apis.base import Turn, name_violations, pairing_violations
from support.apis.chat import Chat
from support.apis.gemini import Gemini
from support.apis.responses import Responses
from support.model_server import KEY_VARIABLE, Chunks, ModelServer, Reply

APIS = {
    "openai": Chat(),
    "openai_responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
}


def event_stream(events, newline="\n"):
    """An event that is text, such as `[DONE]`, goes as it is."""
    lines = [": a comment", ""]
    for event in events:
        is_text = isinstance(event, str)
        lines += [] if is_text or "type" not in event else [f"event: {event['type']}"]
        lines += [f"data: {event if is_text else json.dumps(event, ensure_ascii=False)}", ""]
    return "".join(line + newline for line in lines).encode()


def cut_up(content, *ending, seed=0):
    """A stream, cut at arbitrary bytes, within some characters and within some line breaks."""
    chance = random.Random(seed)
    cuts = [
        position
        for position, byte in enumerate(content)
        if chance.random() < (0.3 if byte == 0x0A or byte & 0xC0 == 0x80 else 0.01)
    ]
    chunks = [content[start:end] for start, end in pairwise(sorted({0, *cuts, len(content)}))]
    return Reply(Chunks([*chunks, *ending]), headers={"Content-Type": "text/event-stream"})


class ApiServer(ModelServer):
    """A reply may be a `Turn`, which is streamed if the request asks for that.

    Once a turn with a signature has been given, every request must hold it unchanged.
    """

    def __init__(self, type_, *replies, stream=True, **options):
        super().__init__(*replies, check=self._violations, **options)
        self.type = type_
        self.api = APIS[type_]
        self.base_url = self.url + self.api.base_path
        self.provider = f"""provider Chat {{
            type {type_}  base_url "{self.base_url}"  api_key env("{KEY_VARIABLE}")
            {"" if stream else "stream false"}
        }}"""
        self.signed = []
        self._seed = 0

    def reply_to(self, path, headers, content):
        turn = super().reply_to(path, headers, content)
        if not isinstance(turn, Turn):
            return turn
        if turn.signature:
            self.signed += self.api.output(turn)
        if not self.api.is_streamed(path, json.loads(content)):
            return Reply(self.api.body(turn))
        self._seed += 1
        newline = "\r\n" if self._seed % 2 else "\n"
        return cut_up(event_stream(self.api.events(turn), newline), seed=self._seed)

    def _violations(self, path, headers, body):
        yield from self.api.violations(path, headers, body)
        yield from name_violations(self.api.tool_names(body))
        yield from pairing_violations(list(self.api.transcript(body)))
        returned = iter(self.api.outputs_in(body))
        if not all(item in returned for item in self.signed):
            yield f"signed output did not come back unchanged and in order: {self.signed}"
