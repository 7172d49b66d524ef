"""Takes in all that the process prints, so that none of it lands in the middle of a drawing."""

import codecs
import os
import select
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STDOUT, STDERR = 1, 2
CHUNK_BYTES = 2**16
# Text with no line break after it, such as a prompt, is passed on after this much silence.
SILENCE = 0.2


@contextmanager
def overheard(show: Callable[[str], None]) -> Iterator[None]:
    """`show` gets whole lines, in another thread. Child processes and C code are heard too."""
    sys.stderr.flush()
    source, sink = os.pipe()
    woken, wake = os.pipe()
    originals = {descriptor: os.dup(descriptor) for descriptor in (STDOUT, STDERR)}
    listener = threading.Thread(target=_listen, args=(source, woken, show), daemon=True)
    listener.start()
    for descriptor in originals:
        os.dup2(sink, descriptor)
    try:
        yield
    finally:
        sys.stderr.flush()
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)
        # A child process may hold the pipe open for ever, so its end is not waited for.
        os.close(wake)
        listener.join()
        for descriptor in (sink, woken):
            os.close(descriptor)
        threading.Thread(target=_pass_on, args=(source,), daemon=True).start()


def _listen(source: int, woken: int, show: Callable[[str], None]) -> None:
    decoder, unfinished = codecs.getincrementaldecoder("utf-8")("backslashreplace"), ""
    ready: list[int] = []
    while woken not in ready:
        ready = select.select([source, woken], [], [], SILENCE if unfinished else None)[0]
        if source in ready:
            text = unfinished + decoder.decode(os.read(source, CHUNK_BYTES))
            lines, has_line, unfinished = text.rpartition("\n")
            if has_line:
                show(_settled(lines))
        if unfinished and (ready != [source] or len(unfinished) > CHUNK_BYTES):
            show(_settled(unfinished))
            unfinished = ""


def _settled(text: str) -> str:
    """A progress bar rewrites its line after a carriage return. Only its last state counts."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def _pass_on(source: int) -> None:
    """What children that are still running print from now on."""
    while data := os.read(source, CHUNK_BYTES):
        os.write(STDERR, data)
    os.close(source)
