"""Install the bundle in a temporary prefix, and run it against real processes."""

import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

BUNDLE = Path(__file__).resolve().parent.parent / "bundle"
PYTHON = "/usr/bin/python3"
IS_ROOT = os.geteuid() == 0
needs_root = unittest.skipUnless(IS_ROOT, "only root can act as two users")
# An account that every system has stands in for sandbox. Without root, the caller's own does.
ACCOUNT = pwd.getpwnam("nobody") if IS_ROOT else pwd.getpwuid(os.getuid())
AS_SANDBOX: dict[str, Any] = {"user": ACCOUNT.pw_uid, "group": ACCOUNT.pw_gid, "extra_groups": []} if IS_ROOT else {}
AS_STRANGER: dict[str, Any] = {"user": 54321, "group": 54321, "extra_groups": []}
STALE_FILES = ["runtime/gateway.pid", "runtime/gateway.lock", "gateway.pid"]
TIMEOUT = 30

# Locks the file that LOCK names, as a real gateway does.
IDLE = """\
import fcntl, os, time
if "LOCK" in os.environ:
    lock = open(os.environ["LOCK"])
    fcntl.flock(lock, fcntl.LOCK_EX)
print("ready", flush=True)
time.sleep(60)
"""


def python(code: str, *arguments: str) -> list[str]:
    return [PYTHON, "-c", code, *arguments]


class SandboxTest(unittest.TestCase):
    def setUp(self) -> None:
        self.addCleanup(os.umask, os.umask(0o022))
        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        self.root.chmod(0o755)

        self.bin, self.lib = self.root / "bin", self.root / "lib/sandbox"
        self.runtime, self.state = self.root / "run", self.root / "state"
        for folder in (self.bin, self.lib, self.state / "runtime"):
            folder.mkdir(parents=True)
        if IS_ROOT:
            # The entrypoint takes a runtime folder of root's, or none.
            self.runtime.mkdir()
            for folder in (self.state, self.state / "runtime"):
                os.chown(folder, ACCOUNT.pw_uid, ACCOUNT.pw_gid)
        for module in BUNDLE.glob("*.py"):
            shutil.copyfile(module, self.lib / module.name)
        self.launcher = self.bin / "sandbox-entrypoint"
        self.hermes = self.bin / "hermes"
        self.script(self.launcher, (BUNDLE / self.launcher.name).read_text())
        self.script(self.hermes, f"#!{PYTHON}\n{IDLE}")

        self.port, self.inner_port = self.reserve_port(), self.reserve_port()
        self.token = self.state / "gateway.token"
        agent = {
            "user": ACCOUNT.pw_name,
            "runtime": str(self.runtime),
            "gateway": {
                "interpreter": PYTHON,
                "script": str(self.hermes),
                "module": "hermes_main",
                "arguments": ["gateway", "run"],
                "state": str(self.state),
                "stale_files": STALE_FILES,
            },
            "token": {"variable": "TOKEN", "file": str(self.token)},
            "forwards": [{"listen": self.port, "to": self.inner_port}],
        }
        (self.lib / "agent.json").write_text(json.dumps(agent))

    def reserve_port(self) -> int:
        """Hold a port without listening: the kernel gives it to no one else, but a server can still take it."""
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])

    def script(self, path: Path, text: str) -> None:
        path.write_text(text)
        path.chmod(0o755)

    def spawn(self, *argv: str | Path, env: dict[str, str] | None = None, **options: Any) -> subprocess.Popen[str]:
        """Start a process in a group of its own, which ends with the test."""
        process = subprocess.Popen(
            argv,
            env={"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", **(env or {})},
            cwd=self.root,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
            **{"stdin": subprocess.DEVNULL, **options},
        )
        self.addCleanup(self.stop, process)
        return process

    def stop(self, process: subprocess.Popen[str]) -> None:
        with process, suppress(ProcessLookupError):
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)

    def read_line(self, process: subprocess.Popen[str]) -> str:
        assert process.stdout
        return process.stdout.readline().strip()

    def start(self, *argv: str | Path, **options: Any) -> subprocess.Popen[str]:
        """Spawn a process, and wait for it to say that it is ready."""
        process = self.spawn(*argv, **options)
        self.assertEqual(self.read_line(process), "ready")
        return process

    def enter(self, *argv: str, code: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
        """Run the entrypoint to its end, and check its exit code."""
        process = self.spawn(self.launcher, *argv, **options)
        stdout, stderr = process.communicate(timeout=TIMEOUT)
        self.assertEqual(process.returncode, code, stderr)
        return subprocess.CompletedProcess(argv, code, stdout, stderr)

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            self.assertLess(time.monotonic(), deadline, "timed out")
            time.sleep(0.01)
