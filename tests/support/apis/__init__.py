"""Mocks of the built-in providers' APIs, held to the types of the vendors' own SDKs.

    with ApiServer("anthropic", calling("Look", id="A1"), Turn("done")) as server:
        ...  # run `server.provider + source`, with KEY in the variable KEY_VARIABLE

The SDKs take seconds to import, so each is imported when it is first needed.
"""

from support.apis.base import Call, Turn, calling
from support.apis.server import APIS, ApiServer, cut_up, event_stream

__all__ = ["APIS", "ApiServer", "Call", "Turn", "calling", "cut_up", "event_stream"]
