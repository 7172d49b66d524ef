import pytest

from mas_actors import Engine, tool


@pytest.fixture
def solo(mail):
    """A workflow of one agent, `Solo`, on the host's provider `Main`."""

    def compile_solo(agent="", *, limits="", provider="", step="", tools="allow Look"):
        return mail(f"""
            provider Main {{ type host {provider} }}
            provider Spare {{ type host }}
            tool Look {{ input {{ size: Int optional }} output String effect read }}
            agent Solo {{ provider Main  model "m1"  output String  tools {{ {tools} }} {agent} }}
            workflow One {{
              input String  output String  limits {{ {limits} }}
              step work {{ agent Solo context {{ input }} {step} save as answer }}
              finish with answer
            }}""")

    return compile_solo


@pytest.fixture
def engine_with(db):
    @tool(name="Look")
    async def look(size=3):
        return 'é"x' * (size // 3)

    def make(main, spare=None, *, store=db, tools=(), **options):
        providers = {"Main": main, "Spare": spare or main}
        return Engine(store, tools=[look, *tools], providers=providers, **options)

    return make
