"""Follows a page in one bash process, as its reader would."""

import contextlib
import itertools
import os
import re
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from pages import Command, File, steps

PATIENCE = 900  # seconds for a server to start or stop; it may have to be compiled first


def follow(page: str, logs: Path) -> None:
    """Takes the steps in the working directory. A command must succeed, unless the next is `echo $?`."""
    todo = steps(_with_free_ports(page))
    assert todo, "the page has nothing to run"
    with contextlib.closing(Terminal(logs)) as terminal:
        for step, following in itertools.zip_longest(todo, todo[1:]):
            if isinstance(step, File):
                Path(step.name).parent.mkdir(parents=True, exist_ok=True)
                Path(step.name).write_text(step.text)
                continue
            output = terminal.start(step) if step.line.endswith("&") else terminal.run(step.line)
            report = f"$ {step.line}\nended with {terminal.status} and printed:\n{output}\nThe page has:\n{step.shown}"
            may_fail = isinstance(following, Command) and following.line == "echo $?"
            if not step.fits(output) or (terminal.status and not may_fail):
                raise AssertionError(report)


def _with_free_ports(page: str) -> str:
    """A port is known by `127.0.0.1:` before it, and is then replaced wherever it stands."""
    with contextlib.ExitStack() as held:
        for port in set(re.findall(r"127\.0\.0\.1:(\d+)", page)):
            free = held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            page = re.sub(rf"\b{port}\b", str(free), page)
    return page


def _wait_until(done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)


class Terminal:
    def __init__(self, logs: Path) -> None:
        self.status = 0
        self._logs = (logs / f"{n}.log" for n in itertools.count())
        self._bash = subprocess.Popen(
            ["bash", "-o", "pipefail"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
        )

    def run(self, line: str) -> str:
        return self._enter(line).read_text()

    def start(self, command: Command) -> str:
        """Returns once a command that ends in & has printed as many lines as the page shows, or has ended."""
        log = self._enter(command.line)

        def ready() -> bool:
            if log.read_text().count("\n") >= command.shown.count("\n"):
                return True
            self.run("kill -0 $!")
            return self.status != 0

        _wait_until(ready)
        return log.read_text()

    def close(self) -> None:
        """Stops what was started in the background."""
        self.run("trap '' TERM")
        os.killpg(self._bash.pid, signal.SIGTERM)
        self._bash.communicate("wait\n", timeout=PATIENCE)

    def _enter(self, line: str) -> Path:
        log = next(self._logs)
        script = f"(exit {self.status}); {{ {line}\n}} </dev/null >{shlex.quote(str(log))} 2>&1; echo $?"
        print(script, file=self._bash.stdin, flush=True)
        assert self._bash.stdout
        self.status = int(self._bash.stdout.readline())
        return log
