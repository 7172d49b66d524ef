"""An answer's schema goes to the API where it can enforce it, and never where it would refuse."""

import pytest
from attrs import evolve
from jsonschema import Draft202012Validator

from mas_compiler import ir
from support.apis import APIS, ApiServer, Turn
from support.model_server import KEY_VARIABLE

TYPES = """
    enum Action { Refund, Reject }
    schema Line { price: Decimal  note: String optional }
    schema Bill {
      action: Action
      /// The dearest.
      first: Line
      lines: List<Line>
      due: Nullable<Int>
    }
    schema Tree { children: List<Tree> }
    schema Loose { data: Json }
    schema Level11 { last: Int }
""" + "".join(
    f"schema Level{n} {{ left: Level{n + 1}  right: Level{n + 1} }}" for n in range(1, 11)
)


@pytest.fixture
def schema_of(mail):
    def compile_schema(output):
        workflow = mail(f"""{TYPES}
            provider Chat {{ type simulated }}
            agent Clerk {{ provider Chat  model "m1"  output {output} }}
            workflow Main {{
              input String  output {output}
              step work {{ agent Clerk context {{ input }} save as result }}
              finish with result
            }}""")
        [agent] = workflow.plan.agents
        return agent.output.json_schema

    return compile_schema


async def test_a_schema_is_sent_in_a_form_that_takes_the_same_answers(api, ask, schema_of):
    with ApiServer(api, Turn("7")) as server:
        await ask(server, tools=(), output_schema=schema_of("Bill"))
    sent = server.api.schema(server.requests[0])
    line = {"price": "1.50", "note": None} if "openai" in api else {"price": "1.50"}
    bill = {"action": "Refund", "first": line, "lines": [line | {"note": "x"}], "due": None}
    fits = Draft202012Validator(sent).is_valid
    assert fits(bill)
    assert not any(fits(bill | wrong) for wrong in [{"action": "x"}, {"first": None}, {"x": 1}])
    assert sent["properties"]["first"]["description"] == "The dearest."
    assert "[0-9]" in sent["properties"]["first"]["properties"]["price"]["description"]


@pytest.mark.parametrize("output", ["String", "List<Line>", "Tree", "Loose", "Level1"])
async def test_a_schema_that_would_be_refused_is_not_sent(api, unsent, schema_of, output):
    provider = ir.BuiltInProvider(api, key_variable=KEY_VARIABLE)
    request = await unsent(provider, tools=(), output_schema=schema_of(output))
    assert APIS[api].schema(request.body) is None


async def test_only_a_server_that_can_still_call_tools_gets_a_schema_beside_them(api, unsent):
    own = await unsent(ir.BuiltInProvider(api, key_variable=KEY_VARIABLE))
    compatible = await unsent(ir.BuiltInProvider(api, "http://localhost:8080"))
    assert bool(APIS[api].schema(own.body)) == (api != "gemini")
    assert APIS[api].schema(compatible.body) is None


async def test_gemini_gets_parameters_that_it_takes(ask, look, schema_of):
    tools = [evolve(look, name=t, input_schema=schema_of(t)) for t in ("Bill", "Tree", "Loose")]
    with ApiServer("gemini", Turn("7")) as server:
        await ask(server, tools=tuple(tools))
    _, tree, loose = server.requests[0]["tools"][0]["functionDeclarations"]
    assert "$ref" not in str(tree)
    assert loose["parametersJsonSchema"]["properties"] == {"data": {}}
