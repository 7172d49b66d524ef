import asyncio
import functools
import gc

import pytest

from mas_actors import Engine, Refused


async def test_a_filter_that_cannot_be_stored_is_refused(engine):
    with pytest.raises(Refused, match="`workflow` must be"):
        await engine.runs(workflow="\udcff")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tools": [functools.partial(print)]}, "functions with names"),
        ({"scripts": []}, "a script maps"),
        ({"limits": {"model_call": 1}}, "did you mean `model_calls`"),
    ],
)
def test_an_option_that_cannot_be_used_is_refused(options, message):
    with pytest.raises(Refused, match=message):
        Engine("runs.db", **options)


@pytest.mark.parametrize(("hosts", "meanwhile"), [(700, 10_000), (123, 123)])
async def test_engines_leave_the_collector_as_they_found_it(db, hosts, meanwhile):
    original = gc.get_threshold()
    gc.set_threshold(hosts)
    try:
        async with Engine(db):
            async with Engine(db):
                pass
            assert gc.get_threshold() == (meanwhile, *original[1:])
        assert gc.get_threshold()[0] == hosts
    finally:
        gc.set_threshold(*original)


@pytest.mark.parametrize("run_id", [".", "..", "a/../b"])
async def test_an_id_that_no_url_could_name_is_refused(db, mail, run_id):
    async with Engine(db) as engine:
        with pytest.raises(Refused, match="URLs drop them"):
            await engine.run(
                mail("workflow W { input Int output Int finish with 1 }"), 1, run_id=run_id
            )


async def test_runs_that_start_together_are_listed_in_the_order_of_their_calls(db, mail):
    workflow, ids = mail("workflow W { input Int output Int finish with 1 }"), list("abcde")
    async with Engine(db) as engine:
        await asyncio.gather(*(engine.run(workflow, 1, run_id=run_id) for run_id in ids))
        assert [run.id for run in await engine.runs()] == ids[::-1]
