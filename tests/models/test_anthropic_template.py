from support.model_server import KEY, ModelServer, Reply

PROVIDER = """
provider Chat {
  base_url "URL/"
  api_key env("MODEL_KEY")
  call {
    method POST
    path "/v1/messages?beta=true"
    headers { "x-api-key" api_key  "anthropic-version" "2023-06-01" }
    body {
      "model" $model  "max_tokens" 1024  "stream" false  "system" $system
      "messages" $messages {
        user -> { "role" "user" "content" [ { "type" "text" "text" $text } ] }
        assistant -> { "role" "assistant" "content" [
          ?$text { "type" "text" "text" $text }
          ...$calls { "type" "tool_use" "id" $call_id "name" $tool_name "input" $args } ] }
        tool_result -> { "role" "user" "content" [
          { "type" "tool_result" "tool_use_id" $call_id "name" $tool_name "content" $result } ] }
      }
      "tools" $tools { "name" $name "input_schema" $input_schema "gives" $output_schema }
    }
  }
  response {
    finish_reason { path "stop_reason" stop "end_turn" tool_calls "tool_use" }
    text "content[type=text].text"
    tool_calls "content[type=tool_use]" { id "id" tool_name "name" args "input" }
  }
}"""


def violations(path, headers, body):
    expected = "/v1/messages?beta=true", KEY, "2023-06-01"
    if (path, headers["x-api-key"], headers["anthropic-version"]) != expected:
        yield "wrong path or headers"


def text(content):
    return {"type": "text", "text": content}


def use(id_):
    return {"type": "tool_use", "id": id_, "name": "Look", "input": {"id": id_}}


def result(id_):
    block = {"type": "tool_result", "tool_use_id": id_, "name": "Look", "content": {"total": 7}}
    return {"role": "user", "content": [block]}


def message(stop_reason, *blocks):
    return Reply({"content": blocks, "stop_reason": stop_reason})


async def test_blocks_are_selected_from_replies_and_spread_into_requests(run, clerk, events):
    replies = (
        message("tool_use", text("Looking."), use("a"), use("b")),
        message("tool_use", {"type": "thinking", "text": "hm"}, use("c")),
        message("end_turn", text('{"total": 21}')),
    )
    with ModelServer(*replies, check=violations) as server:
        workflow = clerk(PROVIDER.replace("URL", server.url), agent='system "Be exact."')
        assert await run(workflow) == {"total": 21}
    last = server.requests[-1]
    assert (last["max_tokens"], last["stream"]) == (1024, False)
    assert last["system"].startswith("Be exact.\n\n")
    assert last["tools"][0]["gives"]["required"] == ["total"]
    assert last["messages"] == [
        {"role": "user", "content": [text("input: A1")]},
        {"role": "assistant", "content": [text("Looking."), use("a"), use("b")]},
        result("a"),
        result("b"),
        {"role": "assistant", "content": [use("c")]},
        result("c"),
    ]
    assert await events("warning") == []


async def test_several_texts_are_joined_with_a_warning(run, clerk, events):
    with ModelServer(message("end_turn", text("one"), text("two")), check=violations) as server:
        assert await run(clerk(PROVIDER.replace("URL", server.url), output="String")) == "one\ntwo"
    assert [event.data["code"] for event in await events("warning")] == ["MAIL-WARN"]
