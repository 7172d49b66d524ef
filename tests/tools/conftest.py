import pytest

from mas_actors import Engine, tool


@pytest.fixture
def call(mail, db):
    """Runs `function` as a tool from `{ value: takes }` to `{ value: gives }`."""

    async def call_tool(function, value=1, takes="Int", gives="Int", **options):
        workflow = mail(f"""
            enum Colour {{ Red, Green }}
            schema Line {{ price: Decimal  colour: Colour  day: String  note: String optional }}
            schema Given {{ value: {takes} }}
            schema Result {{ value: {gives} }}
            tool Work {{ input {{ value: {takes} }} output {{ value: {gives} }} effect read }}
            workflow Main {{
              input Given  output Result
              step work {{ call Work {{ value: input.value }} save as result }}
              finish with result
            }}""")
        async with Engine(db, tools=[tool(function, name="Work")], **options) as engine:
            return (await engine.run(workflow, {"value": value}, run_id="r1"))["value"]

    return call_tool
