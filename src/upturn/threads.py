"""Between blocking code and the event loop."""

import asyncio
import ctypes
import inspect
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, also in a notebook, whose thread already has a loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, work).result()
    return asyncio.run(work)


async def run_detached(function: Callable[[], Any]) -> Any:
    """Run blocking code in a thread that a deadline can walk away from.

    `asyncio.to_thread` will not do: its threads are joined at exit, so one stuck tool would hang the process.
    """
    result: Future[Any] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            # asyncio cannot pass StopIteration on, and would leave the caller waiting.
            is_plain = isinstance(error, Exception) and not isinstance(error, StopIteration)
            result.set_exception(error if is_plain else RuntimeError(f"the tool raised {error!r}"))

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        return await asyncio.wrap_future(result)
    except asyncio.CancelledError:
        if not result.done() and thread.ident:  # A loop in Python would otherwise keep a core for good.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit))
        raise


async def run_either(function: Callable[[], Any]) -> Any:
    """Run a function that is `async`, or else blocks."""
    return await (function() if inspect.iscoroutinefunction(function) else run_detached(function))
