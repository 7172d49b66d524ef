"""Pulls and pushes, with just the order edges that keep them from racing."""

from attrs import evolve

from mas_actors import ir


class StateAccess:
    def __init__(self, members):
        self._pushers = {member: [] for member in members}
        self._pullers = {member: [] for member in members}

    def node(self, make, place):
        pulled = [member for member in self._pullers if place.one_in(3)]
        pushed = [member for member in self._pushers if place.one_in(3)]
        place = place.seeing(ints=map(ir.Pull, pulled))
        node = make(place)
        after = [earlier for member in pulled + pushed for earlier in self._pushers[member]]
        after += [earlier for member in pushed for earlier in self._pullers[member]]
        for member in pulled:
            self._pullers[member].append(node.id)
        for member in pushed:
            self._pushers[member].append(node.id)
        finished = _once_finished(node, place)
        push = tuple(ir.Member(member, finished.integer()) for member in pushed)
        return evolve(node, after=tuple(after), push=push)


def _once_finished(node, place):
    place = place.naming(node, ir.Variable("output"))
    if not isinstance(node, ir.Subgraph):
        return place
    members = place.draft.workflows[node.workflow].state
    return place.seeing(ints=[ir.Get(ir.Variable("child"), member.name) for member in members])
