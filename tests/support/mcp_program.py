"""An MCP server on stdio, written from the protocol so that it starts at once and can misbehave.

It lists the tools in `tools.json`, two to a page, and notes all that it gets in `seen.jsonl`.
A file called `broken` or `mute` in its folder makes it start badly, and `modern` drops
the handshake.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

PAGE = 2
writing = threading.Lock()


def send(request, **outcome):
    if "result" in outcome and Path("modern").exists():
        outcome["result"] |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    with writing:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


def text(content, **more):
    return {"content": [{"type": "text", "text": content}], **more}


def answer(request):
    name, arguments = request["params"]["name"], request["params"].get("arguments", {})
    if name == "wait":
        while not Path("go").exists():
            time.sleep(0.01)
    if name == "die":
        print(f"out of memory, with {os.environ.get('API_TOKEN')}", file=sys.stderr, flush=True)
        os._exit(1)
    if name == "reply":
        return send(request, result=json.loads(Path("reply.json").read_text()))
    if name == "refuse":
        return send(request, error={"code": -32602, "message": "no such city"})
    if name == "fail":
        return send(request, result=text(f"no luck {os.environ.get('API_TOKEN')}", isError=True))
    return send(request, result=text(json.dumps(arguments)))


def list_tools(request):
    tools = json.loads(Path("tools.json").read_text())
    start = int(request.get("params", {}).get("cursor") or 0)
    more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(tools) else {}
    send(request, result={"tools": tools[start : start + PAGE], **more})


def note(line):
    with Path("seen.jsonl").open("a") as seen:
        seen.write(line)


def main():
    note(json.dumps({"method": "start", "pid": os.getpid(), "env": dict(os.environ)}) + "\n")
    if Path("broken").exists():
        sys.exit(f"cannot log in with {os.environ.get('API_TOKEN')}")
    if Path("mute").exists():
        sys.stdin.read()
    print(f"Listening, as {os.environ.get('API_TOKEN')}", flush=True)  # As careless servers do.
    for line in sys.stdin:
        note(line)
        match request := json.loads(line):
            case {"method": "initialize"} if Path("modern").exists():
                send(request, error={"code": -32601, "message": "Method not found"})
            case {"method": "server/discover"} if Path("modern").exists():
                send(request, result={"supportedVersions": ["2026-07-28"], "capabilities": {}})
            case {"method": "initialize", "params": {"protocolVersion": version}}:
                about = {"serverInfo": {"name": "test", "version": "1"}, "capabilities": {}}
                send(request, result={"protocolVersion": version, **about})
            case {"method": "tools/list"}:
                list_tools(request)
            case {"method": "tools/call"}:
                threading.Thread(target=answer, args=(request,), daemon=True).start()
            case {"id": _}:
                os._exit(1)  # As older servers do, at a request that they do not know.


if __name__ == "__main__":
    main()
