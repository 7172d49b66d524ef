"""The counter's tool, for `--tools`. It imports nothing of the harness."""

from mas_actors import tool


@tool(name="Increment")
async def increment(n: int) -> dict[str, int]:
    return {"n": n + 1}
