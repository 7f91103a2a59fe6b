"""The first process in a sandbox: it lays out the files, starts the program, holds it to its limits and reports.

It is sent as text to the sandbox's Python, which may be as old as 3.9 and has no upturn. It is started for every
call, so it imports only what loads at once. It ends when its input closes, and all else in the sandbox with it.
"""

import _signal  # type: ignore[import-not-found]  # `signal` takes longer to import than all the rest.
import marshal
import os
import resource
import select
import sys
import time

MEGABYTE, WATCH_SECONDS, BYTES_PER_FILE = 2**20, 0.02, 1024
ALONE = os.getpid() == 1  # In a process namespace of its own, which no process can leave.
THREADS = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "MALLOC_ARENA_MAX"], "1")
SETTINGS = {"PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1", "LANG": "C.UTF-8", "TZ": "UTC", **THREADS}


def receive(count: int) -> bytes:
    data = bytearray()
    while len(data) < count:
        data += os.read(0, count - len(data)) or sys.exit()
    return bytes(data)


def request():  # type: ignore[no-untyped-def]
    return marshal.loads(receive(int.from_bytes(receive(8), "big")))


def reply(*fields: bytes) -> None:
    body = b"".join(len(data).to_bytes(8, "big") + data for data in fields)
    sys.stdout.buffer.write(len(body).to_bytes(8, "big") + body)
    sys.stdout.buffer.flush()


def figures(path: str) -> "dict[bytes, int]":
    """The numbers of a file in /proc. None of them if the process has gone."""
    try:
        with open(path, "rb") as file:
            return {words[0]: int(words[1]) for words in map(bytes.split, file) if words[1:] and words[1].isdigit()}
    except OSError:
        return {}


class Program:
    def __init__(self, command: "list[bytes]", home: str, limits: "dict[str, int]") -> None:
        self.limits = limits
        self.status: int | None = None
        (stdin, self.stdin), (self.stdout, stdout), (self.stderr, stderr) = os.pipe(), os.pipe(), os.pipe()
        self.wakeup, wake = os.pipe()
        for ours in (self.stdin, self.stdout, self.stderr, wake):
            os.set_blocking(ours, False)
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setsid()
                for number, theirs in enumerate((stdin, stdout, stderr)):
                    os.dup2(theirs, number)
                self.become(command, home)
            except Exception as error:
                os.write(2, b"%.100s: %s\n" % (command[0], str(getattr(error, "strerror", error)).encode()))
            finally:
                os._exit(127)
        for theirs in (stdin, stdout, stderr):
            os.close(theirs)

    def become(self, command: "list[bytes]", home: str) -> None:
        most = {resource.RLIMIT_CORE: 0, resource.RLIMIT_NOFILE: 256}
        most[resource.RLIMIT_FSIZE] = self.limits["disk"] * MEGABYTE
        if sys.platform == "linux":
            most[resource.RLIMIT_AS] = self.limits["megabytes"] * MEGABYTE
        for kind, value in most.items():
            if not 0 <= resource.getrlimit(kind)[1] <= value:
                resource.setrlimit(kind, (value, value))
        _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
        first = os.fsencode(sys.executable) if command[0] == b"python" else command[0]
        os.execvpe(first, [first, *command[1:]], {**SETTINGS, "PATH": path, "HOME": home, "TMPDIR": home})

    def signal_all(self, number: int) -> None:
        try:
            os.kill(-1 if ALONE else -self.pid, number)
        except OSError:
            return

    def reap(self, options: int) -> None:
        try:
            while (ended := os.waitpid(-1, options))[0]:
                if ended[0] == self.pid:
                    self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return

    def excess(self) -> bytes:
        """The limit that its processes pass together, if any. The kernel's own limit on memory is for each."""
        pids = [name for name in os.listdir("/proc") if name.isdigit()] if os.path.isdir("/proc") else []
        found = {pid: figures(f"/proc/{pid}/status") for pid in pids if pid != "1"}
        own = {pid: status for pid, status in found.items() if ALONE or status.get(b"NSsid:") == self.pid}
        if sum(status.get(b"Threads:", 0) for status in own.values()) > self.limits["processes"]:
            return b"processes"
        for folder in ("/tmp", "/dev/shm") if ALONE else ():  # Empty files take the kernel's memory, and no room.
            disk = os.statvfs(folder) if os.path.ismount(folder) else None
            if disk and (disk.f_files - disk.f_ffree) * BYTES_PER_FILE > self.limits["disk"] * MEGABYTE:
                return b"disk"
        # A process whose first thread has ended shows its memory only under the others.
        places = [f"/proc/{pid}" if b"VmRSS:" in status else last_thread(pid) for pid, status in own.items()]
        sizes, most = {p: figures(f"{p}/status").get(b"VmRSS:", 0) for p in places}, self.limits["megabytes"] * 1024
        if sum(sizes.values()) <= most:
            return b""
        self.signal_all(_signal.SIGSTOP)  # Counting once the pages that forks share is slow, and they must not gain.
        if sum(figures(f"{place}/smaps_rollup").get(b"Pss:", size) for place, size in sizes.items()) > most:
            return b"memory"
        self.signal_all(_signal.SIGCONT)
        return b""

    def talk(self, data: bytes, last: bool) -> "tuple[bytes, bytes, bytes]":
        """Until it ends or, unless this is the `last` input, prints a line. The limit that struck, and its output."""
        heard = {self.stdout: bytearray(), self.stderr: bytearray()}
        unsent, limit, now = memoryview(data), b"", time.monotonic()
        deadline, watch = now + self.limits["seconds"], now + WATCH_SECONDS
        reading, writing = [0, self.wakeup, *heard], [self.stdin]

        def listen(stream: int) -> bool:
            nonlocal limit
            room, chunk = self.limits["output"] - sum(map(len, heard.values())), os.read(stream, 2**16)
            heard[stream] += chunk[:room]
            limit = limit or (b"output" if len(chunk) > room else b"")
            return 0 < len(chunk) <= room

        self.signal_all(_signal.SIGCONT)
        while self.status is None and not limit and (last or not heard[self.stdout].endswith(b"\n")):
            readable, writable, _ = select.select(reading, writing, [], WATCH_SECONDS)
            for stream in readable:
                if stream == 0:
                    sys.exit()
                elif stream == self.wakeup:
                    os.read(stream, 2**16)
                elif not listen(stream):
                    reading.remove(stream)
            if writable:
                try:
                    unsent = unsent[os.write(self.stdin, unsent) :]
                except OSError as error:
                    unsent = unsent if isinstance(error, BlockingIOError) else unsent[:0]
                if not unsent:
                    writing.clear()
                    if last:
                        os.close(self.stdin)
            self.reap(os.WNOHANG)
            if self.status is None and not limit and (now := time.monotonic()) >= watch:
                self.signal_all(_signal.SIGCONT)  # A child that was being forked may have got only the SIGSTOP.
                limit, watch = b"time" if now >= deadline else self.excess(), now + WATCH_SECONDS
        if self.status is None and not limit:
            limit = self.excess()
        self.signal_all(_signal.SIGSTOP)
        if self.status is not None or limit:
            self.end()
        for stream in heard:
            while select.select([stream], [], [], 0)[0] and listen(stream):
                pass
        if limit:
            self.end()
        return limit, bytes(heard[self.stdout]), bytes(heard[self.stderr])

    def end(self) -> None:
        self.signal_all(_signal.SIGKILL)
        if self.status is None:
            os.kill(self.pid, _signal.SIGKILL)  # It may not have made its session yet.
        self.reap(0)


def last_thread(pid: str) -> str:
    try:
        return f"/proc/{pid}/task/{os.listdir(f'/proc/{pid}/task')[-1]}"
    except (OSError, IndexError):
        return f"/proc/{pid}"


def lay_out(files: "dict[bytes, bytes]") -> None:
    for name, data in files.items():
        os.makedirs(os.path.dirname(name) or b".", exist_ok=True)
        with open(os.open(name, os.O_WRONLY | os.O_CREAT, 0o755 if data.startswith(b"#!") else 0o644), "wb") as file:
            file.write(data)


def gather(room: int) -> "list[bytes] | None":
    """Names and contents in turn. None if they take more than `room`, as sparse or linked files can."""
    found, folders = [], [b"."]
    while folders:
        folder = folders.pop()
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name) if os.access(folder, os.R_OK) else ():
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            elif entry.is_file(follow_symlinks=False) and os.access(entry.path, os.R_OK):
                room -= entry.stat().st_size + len(entry.path) + 16
                if room < 0:
                    return None
                with open(entry.path, "rb") as file:
                    found += [entry.path[2:], file.read()]
    return found


def serve(home: str) -> None:
    os.makedirs(f"{home}/work", exist_ok=True)
    os.chdir(f"{home}/work")
    command, files, limits = request()  # type: ignore[no-untyped-call]
    reply()
    asked = request()  # type: ignore[no-untyped-call]
    try:
        lay_out(files)
    except (OSError, ValueError) as error:
        return reply(b"126", b"", b"", str(error).encode(errors="replace"))
    program = Program(command, home, limits)
    try:
        while True:
            data, last, keep = asked
            limit, stdout, stderr = program.talk(data, last)
            kept = gather(limits["disk"] * MEGABYTE) if keep else []
            status = b"" if program.status is None else b"%d" % program.status
            reply(status, limit or (b"disk" if kept is None else b""), stdout, stderr, *kept or ())
            if status:
                return None
            asked = request()  # type: ignore[no-untyped-call]
    finally:
        if program.status is None:
            program.end()


def main() -> None:
    os.closerange(3, 1024)  # bwrap leaves one open.
    if ALONE:
        import ctypes

        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)  # Process 1 gets only the signals that it handles.
        ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE: the program can reach neither its memory nor pipes.
        serve("/tmp")
        os._exit(0)
    import tempfile

    with tempfile.TemporaryDirectory(prefix="upturn-") as home:
        serve(home)


if __name__ == "__main__":
    main()
