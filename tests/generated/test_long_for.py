from mas_actors import Engine

ITEMS = 10_000


async def test_ten_thousand_items_finish_with_their_results_in_order(db, mail):
    workflow = mail(f"""
        tool Double {{ input {{ n: Int }} output {{ twice: Int }} effect read }}
        workflow Doubles {{
          input List<Int>  output List<Int>
          limits {{ tool_calls {ITEMS}  activations {ITEMS} }}
          for n in input max {ITEMS} concurrency 100 {{
            step double {{ call Double {{ n: n }} save as doubled }}
            yield doubled.twice
            save as results
          }}
          finish with results
        }}
    """)

    async def Double(n):
        return {"twice": 2 * n}

    async with Engine(db, tools=[Double]) as engine:
        results = await engine.run(workflow, list(range(ITEMS)))
    assert results == [2 * n for n in range(ITEMS)]
