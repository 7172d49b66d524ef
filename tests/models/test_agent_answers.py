import pytest

from mas_actors import RunFailed

CODE = "```py\nprint()\n```"


@pytest.mark.parametrize(
    ("output", "text", "value"),
    [
        ("Bill", '{"total": 7, "extra": 1, "note": null}', {"total": 7}),
        ("Bill", '```json\r\n{"total": 7}\r\n```', {"total": 7}),
        ("Bill", '```json{"total": 7}```', {"total": 7}),
        ("Bill", '```js\n{"total": 7}\n```', {"total": 7}),
        ("Bill", 'Here it is:\n```\n{"total": 7}\n```\nAnything else?', {"total": 7}),
        (
            "Bill",
            '```json\n{"total": 7, "note": "```py\\nprint()\\n```"}\n```',
            {"total": 7, "note": CODE},
        ),
        ("List<Int>", "```json\n[1, 2]\n```", [1, 2]),
        ("Int", "```7\n```", 7),
        ("Action", "Refund\n", "Refund"),
        ("Action", "```\nRefund\n```", "Refund"),
        ("Action", "```Refund\n```", "Refund"),
        ("Action", '"Refund"', "Refund"),
        ("String", CODE, CODE),
        ("String", '"No", she said.', '"No", she said.'),
        ("String", "42", "42"),
    ],
)
async def test_a_valid_answer_costs_one_call(run, clerk, client, output, text, value):
    assert await run(clerk(output=output), providers={"Chat": client(text)}) == value


async def test_an_invalid_answer_gets_two_repairs_that_say_what_is_wrong(run, clerk, client):
    two_answers = '```json\n{"total": 1}\n```\nor\n```json\n{"total": 2}\n```'
    model = client(two_answers, '{"total": "seven"}', '{"total": 7}')
    assert await run(clerk(), providers={"Chat": model}) == {"total": 7}
    assert "not valid JSON" in model.requests[1].messages[-1].text
    assert "`total`: expected an Int" in model.requests[2].messages[-1].text


async def test_a_third_invalid_answer_fails_the_run(run, clerk, client):
    model = client("one", "two", "three", '{"total": 7}')
    with pytest.raises(RunFailed, match=r"after 2 repairs.*'three'") as failed:
        await run(clerk(), providers={"Chat": model})
    assert (failed.value.code, len(model.requests)) == ("TMAS2004", 3)


async def test_an_answer_that_breaks_the_contract_is_repaired(run, clerk, client):
    model = client('{"total": 9}', '{"total": 4}')
    agent = "input Int  require output { output.total <= input }"
    workflow = clerk(given="Int", agent=agent, step="input input")
    assert await run(workflow, 5, providers={"Chat": model}) == {"total": 4}
    assert "output.total <= input" in model.requests[1].messages[-1].text


async def test_an_input_that_breaks_the_contract_calls_no_model(run, clerk, client):
    model = client()
    workflow = clerk(given="Int", agent="input Int require input { input > 0 }", step="input input")
    with pytest.raises(RunFailed, match="input > 0"):
        await run(workflow, 0, providers={"Chat": model})
    assert model.requests == []
