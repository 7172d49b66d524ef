"""Documents, and the blocks and nodes in them, which nest in one another.

To add a kind of node, write a function from a `Place` to the node, list it in
`themes`, and give the reference interpreter its rule. Its result must be an `Int`, unless
`Place.naming` says otherwise.
"""

from itertools import count

from attrs import evolve
from hypothesis import strategies as st

from generated.strategies.place import Draft, Place, number
from generated.strategies.state import StateAccess
from generated.world import INT, MODELS, NEVER_SENT, TOOLS
from mas_actors import ir

# Steady tools come up more often, or few runs would get far.
TOOL_NAMES = (*TOOLS, "steady_read", "steady_put", "steady_pay", "flaky_read")
# `bounds` leaves out the run's own caps, so they are put out of reach.
AMPLE = {"model_calls": 10**6, "tool_calls": 10**6, "activations": 10**6}


@st.composite
def documents(draw, theme, *, predictable=True):
    # This gives up shrinking. Drawn choice by choice, a short batch is mostly near copies of a
    # few workflows, and misses faults that independent ones find.
    return document_from(draw(st.randoms(use_true_random=True)), theme, predictable=predictable)


def document_from(chance, theme, *, predictable=True):
    """Unless `predictable`, work overlaps under caps and retries too, beyond the reference."""
    draft = Draft(chance, count(1), theme, predictable)
    concurrency = chance.choice([8, 8, 3, 2])
    ceilings = {"concurrency": concurrency}
    place = Place(draft, theme.depth, (ir.Variable("input"),), ceilings=ceilings)
    main = graph(place, ir.Limits(concurrency=concurrency, **AMPLE))
    return ir.Document(
        entry="Main",
        workflows={"Main": _showing_everything(main), **draft.workflows},
        tools=TOOLS,
        providers={"Host": ir.HostProvider()},
        agents=draft.agents,
    )


def _showing_everything(main):
    """A wrong value is then seen even where no other node happens to use it."""
    members = [ir.Member(node.id, ir.Result(node.id)) for node in main.body.nodes]
    members += [ir.Member(member.name, ir.Pull(member.name)) for member in main.state]
    body = evolve(main.body, end=ir.Yield(ir.Record(tuple(members))))
    return evolve(main, output=ir.Named("Json"), body=body)


def graph(place, limits):
    members = ("left", "right")[: place.between(0, 2)]
    state = tuple(ir.Parameter(member, INT, place.integer()) for member in members)
    nodes, end = some_nodes(place, least=1, state=members)
    result = end.seeing(ints=map(ir.Pull, members)).integer()
    return ir.Graph(INT, INT, ir.Block(nodes, ir.Yield(result)), state, limits)


def some_nodes(place, least=0, state=()):
    """An acyclic graph, and the place at its end."""
    nodes, access = [], StateAccess(state)
    for _ in range(place.between(least, 2 + max(place.depth, 0))):
        # A node that sees only some of the earlier ones leaves the graph wide.
        visible = [node for node in nodes if place.one_in(3)]
        make = place.kind_of_node()
        node = access.node(make, _naming(visible, place))
        after = {*node.after, *_some_ids(nodes, place)}
        nodes.append(evolve(node, after=tuple(sorted(after))))
    # The order in which nodes are written must mean nothing.
    written = reversed(nodes) if place.one_in(2) else nodes
    return tuple(written), _naming(nodes, place)


def _some_ids(nodes, place):
    return [node.id for node in nodes if not place.may_overlap or place.one_in(6)]


def _naming(nodes, place):
    for node in nodes:
        place = place.naming(node, ir.Result(node.id))
    return place


def yielding(place):
    nodes, end = some_nodes(place.deeper())
    return ir.Block(nodes, ir.Yield(end.integer()))


def yielding_or_failing(place, odds=8):
    """Nothing may follow a `fail`, so it stands only where another branch gives a result."""
    if not place.one_in(odds):
        return yielding(place)
    nodes, _ = some_nodes(place.deeper())
    after = tuple(_some_ids(nodes, place))
    return ir.Block((*nodes, ir.Fail(place.name("fail"), ir.Constant("no"), after=after)))


def let(place):
    return ir.Let(place.name("let"), place.integer())


def task(place):
    tool = place.pick(TOOL_NAMES)
    retry = None if TOOLS[tool].effect == "effectful" else place.pick([None, 2, 1, 0])
    limits, _ = place.limited()
    args = (ir.Member("input", place.integer()),)
    return ir.Task(place.name("task"), tool, args, retry=retry, limits=limits)


def agent_call(place):
    given = place.integer()
    limits, inside = place.limited("tool_rounds")
    context = (ir.Member("input", given),)
    retry = place.pick([None, None, 1])
    return ir.AgentCall(
        place.name("ask"), declare_agent(inside), given, context, retry=retry, limits=limits
    )


def declare_agent(place):
    # An agent always has counting caps: its defaults, if no others.
    limits, inside = place.inside_callee().where_order_matters().limited("tool_rounds")
    offers = [_offer(inside) for _ in range(place.between(0, 3))]
    name = place.name("Agent")
    place.draft.agents[name] = ir.Agent(
        provider="Host",
        model=place.pick(MODELS),
        input=INT,
        output=INT,
        tools=tuple({offer.name: offer for offer in offers}.values()),
        limits=limits,
        adapter=ir.AdapterPin("json"),
    )
    return name


def _offer(place):
    guard = place.condition() if place.one_in(4) else None
    match place.pick(["tool", "agent", "workflow"]) if place.depth > 0 else "tool":
        case "agent":
            return ir.Allow(declare_agent(place), "agent", guard)
        case "workflow":
            return ir.Allow(declare_workflow(place), "workflow", guard)
    approve = ir.Approve() if place.one_in(4) else None
    return ir.Allow(place.pick(TOOL_NAMES), "tool", guard, approve=approve)


def subgraph(place):
    limits, inside = place.limited()
    retry = place.pick([None, None, 1, 2])
    name = declare_workflow(inside.where_order_matters() if retry else inside)
    members = place.draft.workflows[name].state
    state = tuple(ir.Member(member.name, place.integer()) for member in members if place.one_in(2))
    return ir.Subgraph(
        place.name("child"), name, place.integer(), state, retry=retry, limits=limits
    )


def declare_workflow(place):
    limits, inside = place.inside_callee().limited("iterations", "fan_out")
    name = place.name("Flow")
    place.draft.workflows[name] = graph(inside, limits)
    return name


def one_of(place):
    cases = [
        ir.Case(place.condition(), yielding_or_failing(place)) for _ in range(place.between(1, 2))
    ]
    return ir.Switch(place.name("switch"), tuple(cases), yielding(place))


def multi_select(place):
    how_many = place.between(2, 3) if place.may_overlap else 1
    # Some guards always hold, or several cases would seldom run together.
    guards = [place.pick([ir.Constant(True), place.condition()]) for _ in range(how_many)]
    cases = [ir.Case(guard, yielding_or_failing(place)) for guard in guards]
    return ir.Switch(place.name("select"), tuple(cases), yielding(place), "multi-select")


def each(place):
    variable = place.name("item")
    limits, inside = place.limited("iterations", "fan_out")
    nodes, end = some_nodes(inside.deeper().seeing(ints=[ir.Variable(variable)]), least=1)
    keeps = end.condition() if place.one_in(3) else None
    return ir.Each(
        place.name("for"),
        variable,
        over=place.list(),
        max=place.pick([4, 4, 4, 4, 3]),
        body=ir.Block(nodes, ir.Yield(end.integer(), keeps)),
        concurrency=place.pick([4, 2, 1]) if inside.may_overlap else 1,
        limits=limits,
    )


def loop(place):
    """It counts its rounds, so that it usually breaks before its `max`."""
    counter, carried = place.name("round"), place.name("carried")
    params = (ir.Parameter(counter, INT, number(1)), ir.Parameter(carried, INT, place.integer()))
    limits, inside = place.limited("iterations")
    nodes, end = some_nodes(inside.deeper().seeing(ints=[ir.Variable(carried)]))

    def going_on():
        next_round = ir.Binary("+", ir.Variable(counter), number(1))
        return ir.Continue((ir.Member(counter, next_round), ir.Member(carried, end.integer())))

    is_done = ir.Binary(">=", ir.Variable(counter), number(place.between(1, 3)))
    cases = [ir.Case(is_done, evolve(yielding(end), end=ir.Break(end.integer())))]
    if place.one_in(3):
        cases.append(ir.Case(end.condition(), ir.Block(end=going_on())))
    decision = ir.Switch(place.name("decide"), tuple(cases), ir.Block())
    if place.one_in(3):
        handler = ir.Block(end=going_on())
        decision = ir.Try(place.name("try"), ir.Block((decision,)), place.name("error"), handler)
    # `break` and `continue` cannot cross parallel work.
    decision = evolve(decision, after=tuple(node.id for node in nodes))
    body = ir.Block((*nodes, decision), None if place.one_in(16) else going_on())
    return ir.Loop(place.name("loop"), INT, place.pick([3, 4, 2]), body, params, limits)


def try_(place):
    variable = place.name("error")
    error = ir.Variable(variable)
    # These carry which failure was caught into the result.
    is_invalid = ir.Binary("==", ir.Get(error, "code"), ir.Constant("TMAS2004"))
    by_code = ir.Conditional(is_invalid, number(1), number(2))
    by_path = ir.Apply("len", (ir.Get(error, "path"),))
    handler = yielding(place.seeing(ints=[by_path, by_code]))
    return ir.Try(place.name("try"), yielding_or_failing(place, odds=2), variable, handler)


def question(place):
    context = (ir.Member("number", place.integer()),)
    return ir.Interaction(place.name("question"), ir.Constant("which?"), INT, context)


def receive(place):
    return ir.Receive(place.name("receive"), "news", INT)


def race(place):
    """A short sleep always wins, so the branch around it parks and is walked again."""
    sleep = ir.Sleep(place.name("sleep"), f"{place.between(1, 3)}ms")
    body = yielding(place)
    rest = [evolve(node, after=(sleep.id, *node.after)) for node in body.nodes]
    winner = evolve(body, nodes=(sleep, *rest))
    unanswered = ir.Receive(place.name("receive"), NEVER_SENT, INT)
    loser = ir.Block((unanswered,), ir.Yield(ir.Result(unanswered.id)))
    return ir.Race(place.name("race"), (winner, loser))
