"""Breaks a run in every way that a night can, and checks that it recovers.

    python -m benchmarks.drill [NAME ...] [--vllm PROGRAM] [--json]

The model is a tiny one with random weights; DVC, Prefect, its workers and MLflow are real. Each fault strikes in the
third of four RL steps. The run must go on or finish with one rerun, repeat at most one checkpoint interval, end with
the weights of an unbroken run, and leave no process. `disk` and `offline` need `unshare`, and `offline` also `strace`.
"""

import argparse
import ipaddress
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.fake_vllm import write_program
from tests.project.helpers import (
    ALONE,
    BIN,
    environment,
    make_project,
    processes_in,
    run,
    server_variables,
    started,
    wait_for,
    weights,
)
from tests.servers import forget_outside_servers
from tests.tiny import SERVABLE, put_in_hub_cache, save_model
from upturn.project.orchestration.server import free_port
from upturn.project.quiet import NO_CONTACT, stop_telemetry

STEPS, CHECKPOINT_EVERY = 4, 1
ON_A_POOL = ["-S", "workers.pools.update=gpu", "-S", "workers.silent_seconds=30"]
FINAL = "data/rounds/1/update"


class Drills:
    NAMES = ("worker", "launcher", "launcher_on_a_pool", "prefect", "vllm", "mlflow", "disk", "twice", "offline")

    def __init__(self, folder: Path, vllm: str | None = None) -> None:
        self.folder, self.vllm_program = folder, vllm or write_program(folder)

    @cached_property
    def prepared(self) -> Path:
        """A project that has run as far as its update."""
        model = save_model(self.folder / "model", **SERVABLE)
        run(project := make_project(self.folder / "prepared", model), "upturn", "run", "score")
        return project

    @cached_property
    def unbroken(self) -> bytes:
        run(project := self.project("unbroken"), "dvc", "repro", "update@1")
        return weights(project, 1)

    def project(self, name: str, parent: Path | None = None) -> Path:
        return shutil.copytree(self.prepared, (parent or self.folder) / name, ignore=shutil.ignore_patterns(".upturn"))

    @contextmanager
    def in_mid_update(self, project: Path, *options: str, **variables: str):
        """Yields the launcher while the third step is held back, and waits for its end."""
        (project / "hold").touch()
        with started(project, "upturn", "run", *options, **variables) as launcher:
            wait_for(lambda: (project / "held").exists() or launcher.poll() is not None)
            assert launcher.poll() is None, launcher.output()
            yield launcher
            (project / "hold").unlink(missing_ok=True)
            launcher.wait(900)
            launcher.printed = launcher.output()

    def verdict(self, project: Path, reruns: int, expected: bytes | None = None) -> dict[str, object]:
        notes = [line for file in project.glob(".upturn/notes/update@1-*") for line in file.read_text().splitlines()]
        repeated = sum('"training"' in line for line in notes) - STEPS
        assert 0 <= repeated <= CHECKPOINT_EVERY, f"{repeated} steps were repeated"
        assert weights(project, 1) == (expected or self.unbroken), "the weights are not those of an unbroken run"
        assert list(json.loads(run(project, "dvc", "status", "--json").stdout)) == ["plan"]
        assert not [*(project / "data").rglob("*.partial")]
        wait_for(lambda: not processes_in(project), 10)
        return {"reruns": reruns, "steps_repeated": repeated}

    def worker(self):
        """SIGKILL to the worker that has the stage. The other takes over, in a pool with one slot."""
        project = self.project("worker")
        with ExitStack() as stack:
            workers = [stack.enter_context(started(project, "upturn", "worker", "gpu")) for _ in range(2)]
            wait_for(lambda: all("serves the pool" in worker.output() for worker in workers))
            run(project, "prefect", "work-pool", "set-concurrency-limit", "gpu", "1", **server_variables(project))
            with self.in_mid_update(project, *ON_A_POOL) as launcher:
                stage = psutil.Process(int((project / "held").read_text()))
                (busy,) = (worker for worker in workers if worker.pid in [parent.pid for parent in stage.parents()])
                busy.kill()
                wait_for(lambda: not stage.is_running() or stage.status() == psutil.STATUS_ZOMBIE, 10)
        assert launcher.returncode == 0 and "is submitted again" in launcher.printed
        return self.verdict(project, 0)

    def launcher(self):
        """SIGKILL to the launcher. All that it started ends by itself."""
        with self.in_mid_update(project := self.project("launcher")) as launcher:
            launcher.kill()
            wait_for(lambda: not processes_in(project), 10)
        assert not (project / FINAL).exists()
        run(project, "upturn", "run")
        return self.verdict(project, 1)

    def launcher_on_a_pool(self):
        """The same while a worker has the stage. The stage goes on, and the next run attaches to it."""
        with started(project := self.project("attached"), "upturn", "worker", "gpu"):
            with self.in_mid_update(project, *ON_A_POOL) as launcher:
                stage = psutil.Process(int((project / "held").read_text()))
                launcher.kill()
                launcher.wait()
                with started(project, "upturn", "run") as again:
                    wait_for(lambda: "attached to its run" in again.output() or again.poll() is not None)
                    assert stage.is_running()
                    (project / "hold").unlink()
                    assert again.wait(900) == 0
        return self.verdict(project, 1)

    def prefect(self):
        """SIGKILL to the Prefect server, while a worker has the stage."""
        with started(project := self.project("prefect"), "upturn", "worker", "gpu"):
            with self.in_mid_update(project, *ON_A_POOL) as launcher:
                (server,) = (p for p in processes_in(project) if "upturn.project.orchestration.server" in p.cmdline())
                server.kill()
        assert launcher.returncode == 0
        return self.verdict(project, 0)

    def vllm(self):
        """SIGKILL to vLLM while it samples. A real one batches by timing, so its weights are not compared."""
        options = ["-S", "sampler.name=vllm", "-S", f"sampler.program={self.vllm_program}"]
        project = self.project("served")
        with self.in_mid_update(project, *options) as launcher:
            stage = psutil.Process(int((project / "held").read_text()))
            (server,) = (
                own for own in processes_in(project) if "--uds" in own.cmdline() and os.getpgid(own.pid) == own.pid
            )
            assert server.create_time() < stage.create_time()  # The rollout has left it for this stage.
            family = [server, *server.children(recursive=True)]
            (project / "hold").unlink()
            wait_for(lambda: _holds(project, ".upturn/work/*/scratch/vllm/upturn-2-*/replies"), pause=0.002)
            server.kill()
        assert launcher.returncode == 0 and "Bringing it back" in launcher.printed
        assert not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in family)
        gaps = [json.loads(path.read_text())["sampler_gap"] for path in project.glob(f"{FINAL}/steps/*/report.json")]
        assert len(gaps) == STEPS and max(gaps) < 1e-3
        return self.verdict(project, 0, weights(project, 1))

    def mlflow(self):
        """The remote MLflow server stops. The run only warns, and the next one publishes everything."""
        project, store, port = self.project("mlflow"), self.folder / "mlflow store", free_port()
        store.mkdir()
        uri = f"http://127.0.0.1:{port}"

        @contextmanager
        def server():
            options = ["--backend-store-uri", "sqlite:///mlflow.db", "--port", port, "--workers", 1]
            with started(store, "mlflow", "server", *options, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as process:
                try:
                    wait_for(lambda: "startup complete" in process.output())
                    yield
                finally:
                    os.killpg(process.pid, signal.SIGKILL)

        with ExitStack() as running:
            running.enter_context(server())
            with self.in_mid_update(project, MLFLOW_TRACKING_URI=uri) as launcher:
                running.close()
        assert launcher.returncode == 0 and "not published to MLflow" in launcher.printed
        with server():
            run(project, "upturn", "run", "--promote", MLFLOW_TRACKING_URI=uri)
            (version,) = json.loads(run(project, "upturn", "versions", "--json", MLFLOW_TRACKING_URI=uri).stdout)
        assert version["tags"]["promotion.status"] == "rejected" and not (project / ".upturn/mlflow.db").exists()
        return self.verdict(project, 1)

    def disk(self):
        """The project's disk fills up. It is a small file system in memory, which only this drill can see."""
        (disk := self.folder / "disk").mkdir()
        script = f"mount -t tmpfs -o size=200m tmpfs {shlex.quote(str(disk))} && echo ready && read line"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(["unshare", "--map-root-user", "--mount", "sh", "-c", script], **pipes) as holder:
            assert holder.stdout.readline()
            outside = self.project("full", Path(f"/proc/{holder.pid}/root{disk}"))
            enter = ["nsenter", "--target", str(holder.pid), "--user", "--mount", "--preserve-credentials"]
            command = [*enter, "env", "-C", str(disk / "full"), str(BIN / "upturn"), "run"]
            (outside / "hold").touch()
            with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, stdout=sys.stderr) as launcher:
                wait_for(lambda: (outside / "held").exists() or launcher.poll() is not None)
                with suppress(OSError), (outside.parent / "ballast").open("wb", buffering=0) as ballast:
                    while ballast.write(bytes(2**16)):
                        pass
                (outside / "hold").unlink()
                printed = launcher.stderr.read().decode()
            assert launcher.returncode == 1 and "the disk is full" in printed and "Traceback" not in printed, printed
            assert not (outside / FINAL).exists()
            (outside.parent / "ballast").unlink()
            subprocess.run(command, env=environment(), stdout=sys.stderr, check=True)
            assert not processes_in(disk)
            project = shutil.copytree(outside, self.folder / "was full")
        return self.verdict(project, 1)

    def twice(self):
        """A second `upturn run`, a bare `dvc repro` and `upturn gc` beside the first run."""
        with self.in_mid_update(project := self.project("twice")) as launcher:
            for command in ("run", "gc"):
                assert "another `upturn run`" in run(project, "upturn", command, status=1).stderr
            assert "is busy" in run(project, "dvc", "repro", status=255).stderr
        assert launcher.returncode == 0
        return self.verdict(project, 0)

    def offline(self):
        """A whole run and its promotion, with only loopback and a hub's model in the cache. It tries nothing else."""
        name = put_in_hub_cache(self.prepared.with_name("model"), cache := self.folder / "hub")
        project = make_project(self.folder / "offline", name)
        tried = addresses_tried(project, [str(BIN / "upturn"), "run", "--promote"], HF_HUB_CACHE=str(cache))
        assert tried and all(ipaddress.ip_address(host).is_loopback and port != 53 for host, port in tried), tried
        return self.verdict(project, 0) | {"hosts_tried": sorted({host for host, _ in tried})}


def addresses_tried(folder: Path, command: list[str], **own: str) -> set[tuple[str, int]]:
    """Runs it in a network namespace of its own, and without the variables that tests set to keep tools quiet."""
    variables = {name: value for name, value in environment().items() if name not in {*NO_CONTACT, "HF_HUB_OFFLINE"}}
    log = folder.with_name(f"{folder.name}.strace")
    trace = ["strace", "-fqq", "--seccomp-bpf", "--trace=connect,sendto,sendmsg,sendmmsg", "-s0", "-o", str(log)]
    subprocess.run([*ALONE, *trace, *command], cwd=folder, env=variables | own, stdout=sys.stderr, check=True)
    found = re.findall(r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', log.read_text())
    return {(host.removeprefix("::ffff:"), int(port)) for port, host in found}


def _holds(project: Path, pattern: str) -> bool:
    with suppress(FileNotFoundError):
        return any(project.glob(pattern))
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Default: {' '.join(Drills.NAMES)}")
    parser.add_argument("--vllm", help="A real vllm program, in place of the tests' stand-in.")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - set(Drills.NAMES):
        parser.error(f"there is no drill {min(unknown)}")
    stop_telemetry()
    forget_outside_servers()
    os.environ["OMP_NUM_THREADS"] = "1"
    results = {}
    with TemporaryDirectory() as folder:
        drills = Drills(Path(folder), options.vllm)
        for name in options.names or Drills.NAMES:
            results[name] = getattr(drills, name)()
            print(f"{name}: passed, {results[name]}", file=sys.stderr if options.json else sys.stdout, flush=True)
    if options.json:
        print(json.dumps(results))


if __name__ == "__main__":
    main()
