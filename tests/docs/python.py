"""Python blocks: run whole, in this process."""

import ast
import asyncio
import builtins
import dis
import inspect
import linecache
import re
from types import CodeType

from mas_actors import Refused

NO_KEY = "MAIL-CONFIG-002"


async def execute(source, module, name="<block>"):
    """It may `await` at its top level. One that needs an API key runs until it asks for that."""
    # The builder reads a workflow's source for mistakes.
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    code = compile(source, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    try:
        if code.co_flags & inspect.CO_COROUTINE:
            await eval(code, vars(module))
        else:
            await asyncio.to_thread(exec, code, vars(module))  # It may start a loop of its own.
        for program in re.findall(r"^async def (?!test_)(\w+)\(\)", source, re.MULTILINE):
            if source.count(f"{program}()") == 1:  # The block leaves it to its reader to call.
                await getattr(module, program)()
    except Refused as refused:
        if refused.code != NO_KEY:
            raise
    if unknown := set(_globals_read(code)) - vars(module).keys() - vars(builtins).keys():
        raise NameError(f"a function uses {sorted(unknown)}, which nothing defines")
    return module


def _globals_read(code):
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _globals_read(instruction.argval)
