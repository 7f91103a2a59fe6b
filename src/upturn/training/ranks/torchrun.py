"""Ranks on this machine, started by torchrun. Each runs this module, and answers calls on a private socket."""

import os
import pickle
import select
import socket
import sys
import threading
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch.distributed import FileStore  # type: ignore[attr-defined]

from upturn.errors import Gone, UpturnError
from upturn.processes import HOST, ON_LOOPBACK, child, last_words
from upturn.training.ranks.rank import Rank


class TorchrunCrew:
    def __init__(self, count: int, device: str) -> None:
        self._lines: dict[Connection, int] = {}  # Each with its rank's place.
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="upturn-")))
            self._log = folder / "log"
            door = stack.enter_context(socket.create_server(str(folder / "socket"), family=socket.AF_UNIX))
            door.settimeout(0.2)
            # They meet through files, since torchrun's usual store listens on every interface.
            meeting = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={folder / 'meeting'}"]
            options = [f"--nproc-per-node={count}", f"--local-addr={HOST}", f"--log-dir={folder}", *meeting]
            command = [sys.executable, "-m", "torch.distributed.run", *options, "-m", __name__, str(folder), device]
            own = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // count))}
            own |= {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
            log = stack.enter_context(self._log.open("wb"))
            process = stack.enter_context(child(command, ON_LOOPBACK | dict(os.environ) | own, log))
            while len(self._lines) < count:
                if process.poll() is not None:
                    raise UpturnError(f"the trainer's ranks ended as they started.{last_words(self._log)}")
                with suppress(TimeoutError):
                    line = stack.enter_context(Connection(door.accept()[0].detach()))
                    self._lines[line] = line.recv()
            self._running = stack.pop_all()

    def call(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        results: dict[int, Any] = {}
        try:
            for line, place in self._lines.items():
                line.send_bytes(pickle.dumps((method, arguments[place])))
            while waiting := [line for line, place in self._lines.items() if place not in results]:
                for ready in wait(waiting):  # One that fails may leave the others in a collective for good.
                    assert isinstance(ready, Connection)
                    results[self._lines[ready]] = result = pickle.loads(ready.recv_bytes())
                    if isinstance(result, Exception):
                        self.close()
                        raise result
        except (EOFError, OSError):
            words = last_words(self._log)
            self.close()
            raise Gone(f"a rank of the trainer is gone, and may have run out of memory.{words}") from None
        return [results[place] for place in sorted(results)]

    def close(self) -> None:
        self._running.close()


def _end_with(line: Connection) -> None:
    """Even from inside a collective. torchrun gives each rank a process group of its own, which no kill reaches."""
    (watch := select.poll()).register(line, select.POLLHUP)
    watch.poll()
    os._exit(0)


def serve(folder: Path, device: str) -> None:
    place, count, rank = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), Rank()
    own = torch.device(device, int(os.environ["LOCAL_RANK"])) if device == "cuda" else torch.device(device)
    rank.join(FileStore(str(folder / "store"), count), place, count, own)
    (door := socket.socket(socket.AF_UNIX)).connect(str(folder / "socket"))
    with suppress(EOFError, ConnectionError), Connection(door.detach()) as line:
        line.send(place)
        threading.Thread(target=_end_with, args=(line,), daemon=True).start()
        while True:
            method, arguments = pickle.loads(line.recv_bytes())
            try:
                result = getattr(rank, method)(*arguments)
            except torch.OutOfMemoryError as error:
                result = error
            except Exception:
                result = RuntimeError(f"rank {place} failed:\n{traceback.format_exc()}")
            line.send_bytes(pickle.dumps(result))


if __name__ == "__main__":
    serve(Path(sys.argv[1]), sys.argv[2])
    os._exit(0)  # An orderly end of the process group would wait for the others.
