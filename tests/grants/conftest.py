import pytest

from mas_actors import Workflow

CHILD = "workflow Echo { input String output String finish with input }"
SOURCE = """
import "child.mail" as Child
schema Note { text: String }
tool Read { input {} output { note: Note } effect read }
tool Erase { input {} output {} }
provider Main { type host }
agent Clerk {
  provider Main model "small" system "Be brief." output String
  tools { allow Read  allow Erase when true }
  limits { model_calls 8  time 10m }
}
workflow Desk {
  input String output String
  limits { model_calls 20 }
  step echo { workflow Child.Echo input input save as echoed }
  loop twice {
    output String max 5
    if false { break "skipped" }
    step clerk { agent Clerk context { echoed } save as answer }
    break answer
    save as answer
  }
  finish with answer
}
"""


@pytest.fixture
def desk(mail):
    data = mail(SOURCE, child=CHILD).to_json()
    del data["version"]
    data["agents"]["Clerk"]["sources"] = [{"id": "wiki", "max_chars": 500}]
    return Workflow.from_json(data)


@pytest.fixture
def echo(mail):
    return mail(CHILD)
