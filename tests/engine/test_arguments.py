import functools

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
