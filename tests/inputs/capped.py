"""Runs commands in one process that has 1 GiB of memory. Prints what each wrote to stderr."""

import io
import json
import resource
import sys
from contextlib import redirect_stderr, suppress

from mas_actors.cli import main

resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
for name, arguments in json.loads(sys.argv[1]).items():
    with redirect_stderr(io.StringIO()) as told, suppress(SystemExit):
        main(arguments)
    print(json.dumps([name, told.getvalue()[-2000:]]), flush=True)
