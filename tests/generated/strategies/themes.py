"""With every kind of node to choose from, any one meeting of kinds is rare. A theme has few."""

from generated.strategies.graphs import (
    agent_call,
    each,
    let,
    loop,
    multi_select,
    one_of,
    question,
    race,
    receive,
    subgraph,
    task,
    try_,
)
from generated.strategies.place import Theme

THEMES = {
    "everything": Theme(
        leaves=(task, task, task, let, agent_call),
        compounds=(each, try_, subgraph, one_of, multi_select, loop),
        depth=3,
    ),
    "fan-out": Theme((task, let), (multi_select, each), depth=1, odds_of_limits=20),
    "caught races": Theme((task, task), (try_, try_, each, multi_select), odds_of_limits=20),
    "tight caps": Theme((task, task, agent_call), (try_, each, subgraph), odds_of_limits=2),
    "caught caps": Theme((task,), (try_, each), odds_of_limits=1),
    "delegation": Theme((agent_call, agent_call, task), (subgraph,)),
    "waits": Theme((task, agent_call), (race, race, race, each, try_, subgraph, loop), depth=3),
    "people": Theme((task, agent_call, question, receive), (each, try_, subgraph, loop, race)),
}
