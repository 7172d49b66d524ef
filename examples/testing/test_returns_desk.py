from decimal import Decimal

from returns_desk import Verdict, judge, look_up, pay_back, take_back

from mas_actors.testing import use

BROKEN = {"order": "A-7", "complaint": "The vase arrived in pieces."}
REFUND = {judge: [use(look_up, order="A-7"), Verdict(refund=True, reason="damaged")]}


class FakeShop:
    def __init__(self):
        self.refunds = {}
        self.letters = []

    def price_of(self, order):
        return Decimal("42.50")

    def refund(self, order, amount, key=None):
        receipt = f"R{len(self.refunds) + 1}"
        return self.refunds.setdefault(key or receipt, (receipt, order, amount))[0]

    def send(self, order, text):
        self.letters.append(text)


def test_a_damaged_order_is_refunded(simulate):
    trial = simulate(take_back, BROKEN, world=FakeShop, replies=REFUND, answer={"manager": True})
    assert trial.output == "R1"
    assert trial.world.letters == ["Has refund R1 arrived?"]


def test_nothing_is_paid_if_the_manager_never_answers(simulate):
    trial = simulate(take_back, BROKEN, world=FakeShop, replies=REFUND, expect="failed")
    assert trial.calls_to(pay_back) == []


def test_no_crash_pays_twice(crash_everywhere):
    crash_everywhere(take_back, BROKEN, world=FakeShop, replies=REFUND, answer={"manager": True})
