"""Checks and times the peers for bench/peers.R, by the same method as it uses for oclmatrix.

Each line of input is a Request in JSON. Each answer is a line on descriptor 3: numbers, or "!" and
a message. A library is a module with_*.py, which has:

    prepare(request)         a function that queues one evaluation
    wait(request, result)    returns once the result exists
    readable(result)         the result as arrays of PyTorch or NumPy
    release(request)         frees spare memory, and raises if the device is lost
"""

import faulthandler
import importlib
import os
import statistics
import sys
import time
import traceback
from types import ModuleType

import numpy

from request import Request

PATIENCE_SECONDS = 60


def fingerprint(library: ModuleType, request: Request) -> list[float]:
    result = library.prepare(request)()
    library.wait(request, result)
    x = eval(request.view, {"x": library.readable(result)})
    # In the order of R's elements.
    x = (x.T if x.ndim == 2 and not request.transposed else x).reshape(-1)
    x = x.astype(float) if isinstance(x, numpy.ndarray) else x.double()
    places = [k * 2654435761 % len(x) for k in range(256)]
    return [len(x), float(abs(x).mean()), *x[places].tolist()]


def seconds(library: ModuleType, request: Request) -> list[float]:
    work = library.prepare(request)
    times: list[float] = []
    while len(times) < 10 and sum(times) < (1 if len(times) < 4 else 0.3):
        start = time.perf_counter()
        for _ in range(request.repeats - 1):
            work()
        library.wait(request, work())
        times.append(time.perf_counter() - start)
    return [statistics.median(times[1:] or times) / request.repeats]


def main() -> None:
    answers = os.fdopen(3, "w")
    for line in sys.stdin:
        request, library = Request.parse(line), None
        try:
            library = importlib.import_module(f"with_{request.library}")
            # A library that hangs or loses the device ends this process, and R starts another.
            faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True)
            numbers = (seconds if request.repeats else fingerprint)(library, request)
            answer = " ".join(map(repr, numbers))
        except Exception as error:
            traceback.print_exc()
            answer = "!" + " ".join(f"{type(error).__name__}: {error}".split())[:300]
        if library:
            library.release(request)
        faulthandler.cancel_dump_traceback_later()
        print(answer, file=answers, flush=True)


main()
