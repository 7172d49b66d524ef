import pytest

from mas_actors import tool
from support.engine_world import World

REFUND = """
schema Claim { customer: String  ending: String }
tool Pay { input { customer: String  ending: String } output { receipt: String } }
workflow Refund {
  input Claim  output String
  exclusive input.customer
  if input.ending == "wait" {
    step ask { ask String { prompt f"For {input.customer}?" context { input } } save as answer }
    step note { receive String { signal "note" } save as note }
  }
  if input.ending == "fail" { fail f"no refund for {input.customer}" }
  step pay { call Pay { customer: input.customer, ending: input.ending } save as paid }
  finish with paid.receipt
}"""


@pytest.fixture
def world():
    return World()


@pytest.fixture
def refund(mail):
    """Its input's `ending` is "pay", "wait", "fail" or "crash"."""
    return mail(REFUND)


@pytest.fixture
def payments():
    return []


@pytest.fixture
def pay(payments):
    @tool(name="Pay")
    async def pay_once(customer, ending):
        payments.append(customer)
        if ending == "crash":
            raise OSError(f"lost the line while paying {customer}")
        return {"receipt": f"paid {customer}"}

    return pay_once
