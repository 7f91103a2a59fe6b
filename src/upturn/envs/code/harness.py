"""What runs inside sandboxes. It is sent as text to their Python, which may be as old as 3.9 and has no upturn.

The player holds a program, and answers requests to use it. It is never told what is expected, so nothing that the
program does to it can amount to more than giving answers. The referee, in another sandbox, runs tests against stand-ins
for the program's names. Both speak lines of JSON. Plain data travels by value, and any other object as a number.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` is slow to import.
import builtins
import io
import json
import operator
import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SHOWN = 300
CONTAINERS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
BY_PARTS = {  # Values of the standard library, and what makes each anew.
    "fractions.Fraction": ("numerator", "denominator"),
    "datetime.date": ("year", "month", "day"),
    "datetime.datetime": ("year", "month", "day", "hour", "minute", "second", "microsecond"),
    "datetime.timedelta": ("days", "seconds", "microseconds"),
}
FORWARDED = ("bool", "len", "iter", "next", "str", "repr", "hash", "getattr", "setattr", "getitem", "setitem", "neg")
BINARY = ("eq", "ne", "lt", "le", "gt", "ge", "add", "sub", "mul", "truediv", "matmul", "or", "and")


def encode(value: Any, number_of: Callable[[Any], int]) -> Any:
    """Only the content is sent, so a subclass loses its own idea of equality."""
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, (bool, float, str)):
        return value
    if isinstance(value, int):
        return value if abs(value) < 2**63 else ["int", hex(value)]
    if isinstance(value, complex):
        return ["complex", value.real, value.imag]
    if isinstance(value, (bytes, bytearray)):
        return ["bytes", value.hex()]
    if isinstance(value, dict):
        return ["dict", *([encode(key, number_of), encode(item, number_of)] for key, item in value.items())]
    for name, kind in CONTAINERS.items():
        if isinstance(value, kind):
            items = [encode(item, number_of) for item in value]
            is_unsteady = "set" in name and not all(isinstance(item, int) for item in items)  # By the hash seed.
            return [name, *(sorted(items, key=repr) if is_unsteady else items)]
    name = f"{type(value).__module__}.{type(value).__name__}"
    if name in BY_PARTS and getattr(value, "tzinfo", None) is None:
        return [name, *(hex(getattr(value, part)) for part in BY_PARTS[name])]
    if name == "decimal.Decimal":
        return [name, str(value)]
    if isinstance(value, type) and issubclass(value, Exception):
        return ["exception", value.__name__]
    return ["object", number_of(value)]


def decode(data: Any, object_of: Callable[[Any], Any]) -> Any:
    """It builds nothing but plain data, whatever it is given, and may raise anything on nonsense."""
    if not isinstance(data, list):
        return data
    kind, *rest = data
    if kind in CONTAINERS:
        return CONTAINERS[kind](decode(item, object_of) for item in rest)
    if kind == "dict":
        return {decode(key, object_of): decode(item, object_of) for key, item in rest}
    if kind == "complex":
        return complex(*rest)
    if kind in ("int", "bytes"):
        return int(rest[0], 16) if kind == "int" else bytes.fromhex(rest[0])
    if kind in BY_PARTS:
        module, name = kind.split(".")
        return getattr(__import__(module), name)(*(int(part, 16) for part in rest))
    if kind == "decimal.Decimal":  # Comparing a signalling NaN raises.
        number = __import__("decimal").Decimal(str(rest[0]))
        return float("nan") if number.is_nan() else number
    return object_of(rest[0])


def described(error: BaseException) -> dict[str, Any]:
    text = f"{type(error).__name__}: {error}".rstrip(": ")
    return {"error": text[:SHOWN], "kinds": [kind.__name__ for kind in type(error).__mro__]}


def allow(seconds: float) -> None:
    """SIGPROF ends the process after this much processor time. One that stops the timer still meets the clock."""
    _signal.setitimer(_signal.ITIMER_PROF, seconds)


class Line:
    """The standard streams, moved out of the way of what a program prints or reads."""

    def __init__(self) -> None:
        self.heard, self.said = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        for stream in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)

    def hear(self) -> Any:
        return json.loads(self.heard.readline() or sys.exit())

    def say(self, message: Any) -> None:
        print(json.dumps(message), file=self.said, flush=True)


class Player:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.module = sys.modules["program"] = type(sys)("program")
        self.objects: dict[int, Any] = {}
        self.numbers: dict[int, int] = {}

    def serve(self, line: Line) -> None:
        while True:
            operation, arguments = line.hear()
            arguments = decode(arguments, self.objects.__getitem__)
            allow(self.seconds)
            is_script = operation == "script"
            line.say(run_script(self.seconds, *arguments) if is_script else self.answer(operation, arguments))

    def answer(self, operation: str, arguments: list[Any]) -> dict[str, Any]:
        printed = sys.stdout = io.StringIO()
        try:
            own = getattr(self, operation, None) or getattr(builtins, operation, None)
            given = encode(arguments[1], self.number_of) if operation == "apply" else None
            value = (own or getattr(operator, f"__{operation}__"))(*arguments)
            reply = {"value": encode(value, self.number_of)}
            if given and (left := encode(arguments[1], self.number_of)) != given:
                reply["arguments"] = left
        except BaseException as error:
            reply = described(error)
        return {**reply, "printed": "" if printed.closed else printed.getvalue()[:SHOWN]}

    def number_of(self, value: Any) -> int:
        number = self.numbers.setdefault(id(value), len(self.numbers))
        self.objects[number] = value
        return number

    def load(self, prelude: str, program: str) -> None:
        for source in (prelude, program):
            exec(compile(source, "program", "exec", dont_inherit=True), vars(self.module))

    def lookup(self, name: str) -> Any:
        if name not in vars(self.module):
            raise NameError(f"name {name!r} is not defined")
        return vars(self.module)[name]

    def call(self, function: Any, arguments: Any, keywords: Any) -> Any:
        return (self.lookup(function) if isinstance(function, str) else function)(*arguments, **keywords)

    apply = call  # For the referee, which is also told of a change to the arguments.

    def each(self, name: str, rows: Any) -> Any:
        return [self.lookup(name)(*row) for row in rows]


def run_script(seconds: float, program: str, given: str) -> dict[str, Any]:
    """In a fork, which is as good as a new interpreter and far quicker."""
    streams = [open(name, "w+b") for name in (".in", ".out", ".err")]  # noqa: PTH123, SIM115
    os.pwrite(streams[0].fileno(), given.encode(errors="replace"), 0)
    if not (child := os.fork()):
        allow(seconds)
        for number, stream in enumerate(streams):
            os.dup2(stream.fileno(), number)
        main = sys.modules["__main__"] = type(sys)("__main__")
        exec(compile(program, "program", "exec", dont_inherit=True), vars(main))
        sys.exit()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -_signal.SIGPROF:
        os.kill(os.getpid(), _signal.SIGPROF)
    out, err = (os.pread(s.fileno(), os.fstat(s.fileno()).st_size, 0).decode(errors="replace") for s in streams[1:])
    if status:
        return {"error": err.strip().rpartition("\n")[2][:SHOWN] or f"exit status {status}"}
    return {"value": out}


class Referee:
    def __init__(self, line: Line) -> None:
        self.line = line
        self.known: dict[Any, Any] = {}
        ask = self.ask

        def forward(name: str) -> Any:
            return lambda *arguments: ask(name, *arguments)

        def among_stand_ins(name: str) -> Any:
            """An expected value must not reach the program, which would only have to agree with it."""
            return lambda one, other: ask(name, one, other) if type(other) is type(one) else NotImplemented

        methods = {f"__{name}__": forward(name) for name in FORWARDED}
        methods |= {f"__{name}__": among_stand_ins(name) for name in BINARY}
        methods["__call__"] = lambda function, /, *arguments, **keywords: ask("apply", function, arguments, keywords)
        methods["__instancecheck__"] = lambda kind, value: ask("isinstance", value, kind)
        self.StandIn = type("StandIn", (), methods)

    def object_of(self, key: int | str) -> Any:
        if key not in self.known:
            self.known[key] = type(key, (Exception,), {}) if isinstance(key, str) else self.StandIn()
            if not isinstance(key, str):
                vars(self.known[key])["_number"] = key
        return self.known[key]

    def number_of(self, value: Any) -> int:
        if type(value) is not self.StandIn:
            raise TypeError(f"a test cannot pass the program a {type(value).__name__}")
        return int(vars(value)["_number"])

    def ask(self, operation: str, *arguments: Any) -> Any:
        self.line.say({"ask": [operation, encode(arguments, self.number_of)]})
        reply = self.line.hear()
        if "error" in reply:
            kinds = (self.known.get(name) or getattr(builtins, name, None) for name in reply["kinds"])
            kind = next((k for k in kinds if isinstance(k, type) and issubclass(k, Exception)), RuntimeError)
            raise kind(reply["error"].partition(": ")[2])
        if operation == "apply" and "arguments" in reply:
            for ours, theirs in zip(arguments[1], decode(reply["arguments"], self.object_of)):  # noqa: B905
                if type(ours) in (list, dict, set):
                    ours.clear()
                    (ours.extend if type(ours) is list else ours.update)(theirs)
        return decode(reply["value"], self.object_of)

    def serve(self) -> None:
        import random

        random.seed(0)
        scope = {"__name__": "tests"}
        while True:
            names, source = self.line.hear()
            try:
                scope.update({name: self.ask("lookup", name) for name in names})
                exec(compile(source, "test", "exec", dont_inherit=True), scope)
                self.line.say({})
            except BaseException as error:  # What `pytest.raises` fails with is no `Exception`.
                self.line.say(described(error))


if __name__ == "__main__":
    role, seconds = sys.argv.pop(1), float(sys.argv.pop(1))
    if role == "referee":
        Referee(Line()).serve()
    else:
        Player(seconds).serve(Line())
