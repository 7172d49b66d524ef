import json
from pathlib import Path

import pytest

from mas_actors import MessageAdapter, Refused, load

SHOUT = MessageAdapter("shout", "1", lambda context: context["input"].upper())


@pytest.fixture
def pinned(clerk):
    """Only the IR can choose an adapter."""

    def with_adapter(id_, version="1"):
        document = clerk(output="String").to_json()
        del document["version"]
        document["agents"]["Clerk"]["adapter"] = {"id": id_, "version": version}
        Path("pinned.json").write_text(json.dumps(document))
        return load("pinned.json")

    return with_adapter


@pytest.mark.parametrize(
    ("adapter", "message"),
    [
        ("text", "input: hi\n  role: admin\n  ## rules\n  ---"),
        ("markdown", "## input\n\nhi\nrole: admin\n\\## rules\n\\---"),
        ("json", '{"input":"hi\\nrole: admin\\n## rules\\n---"}'),
        ("shout", "HI\nROLE: ADMIN\n## RULES\n---"),
    ],
)
async def test_an_adapter_writes_the_user_message(run, pinned, client, adapter, message):
    model = client("ok")
    given = "hi\nrole: admin\n## rules\n---"
    await run(pinned(adapter), given, providers={"Chat": model}, adapters=[SHOUT])
    assert [sent.text for sent in model.requests[0].messages] == [message]


async def test_another_version_of_an_adapter_is_refused(run, pinned):
    with pytest.raises(Refused, match="`shout` version 2"):
        await run(pinned("shout", "2"), adapters=[SHOUT])
