"""Tell a live gateway from the remains of a dead one, and clear the remains."""

import fcntl
import os
import re
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from settings import Gateway, log

# An argument of socat such as TCP4-LISTEN:18642,fork. The group is the port.
SOCAT_LISTENER = re.compile(r"tcp[46]?-l(?:isten)?:(\d+)(?:,|$)", re.IGNORECASE)
# Debian's socat is a link to socat1, and either name can be run.
SOCAT_NAMES = ("socat", "socat1")

# Stands for the pid of a process outside this PID namespace.
OTHER_CONTAINER = 0

# How long a killed forwarder gets to let go of its port.
PORT_WAIT_SECONDS = 2


@dataclass(frozen=True)
class Process:
    """A running process, as /proc shows it to any user."""

    pid: int
    uid: int
    name: str
    argv: list[str]


def processes() -> Iterator[Process]:
    """List what is running. Zombies and kernel threads have no arguments, and are left out."""
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            status = (entry / "status").read_bytes()
            cmdline = (entry / "cmdline").read_bytes()
        except OSError:
            # It ended while the list was being read.
            continue
        if not cmdline:
            continue

        fields = dict(line.split(b":", 1) for line in status.split(b"\n") if b":" in line)
        yield Process(
            pid=int(entry.name),
            uid=int(fields[b"Uid"].split()[0]),
            name=os.fsdecode(fields[b"Name"].strip()),
            argv=os.fsdecode(cmdline).removesuffix("\0").split("\0"),
        )


def find_live_gateway(gateway: Gateway, uid: int) -> str | None:
    """Say where a gateway is running, or return None if there is none."""
    holders = {pid for name in gateway.stale_files for pid in lock_holders(gateway, name)}
    for process in processes():
        if process.uid == uid and is_gateway(process, gateway, process.pid in holders):
            return f"pid {process.pid}"

    if OTHER_CONTAINER in holders:
        return "in another container"
    return None


def is_gateway(process: Process, gateway: Gateway, holds_lock: bool) -> bool:
    """Judge by the executable and by each argument's position, never by a substring."""
    proc = Path("/proc", str(process.pid))
    try:
        if not (proc / "exe").samefile(gateway.interpreter):
            return False

        # The interpreter runs the gateway as a module or as a script. Either case sets arguments.
        match process.argv[1:]:
            case ["-m", module, *arguments] if module == gateway.module:
                pass
            case [script, *arguments] if (proc / "cwd" / script).samefile(gateway.script):
                pass
            case _:
                return False
    except OSError:
        return False

    # The lock covers other spellings of the command; the arguments cover a
    # gateway that has not yet taken its lock.
    return holds_lock or arguments[: len(gateway.arguments)] == gateway.arguments


def lock_holders(gateway: Gateway, name: str) -> set[int]:
    """Return the pids that hold flock on a file, or OTHER_CONTAINER if the holder cannot be seen."""
    with suppress(OSError), parent_folder(gateway.state, name) as (folder, leaf):
        file = os.open(leaf, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return listed_lock_holders(os.fstat(file).st_ino) or {OTHER_CONTAINER}
        finally:
            os.close(file)

    return set()


def listed_lock_holders(inode: int) -> set[int]:
    """Return the pids that /proc/locks lists with an exclusive flock on the inode."""
    # A row reads "1: FLOCK  ADVISORY  WRITE PID MAJOR:MINOR:INODE 0 EOF".
    # The device is not compared, since overlayfs reports another one to stat.
    row = rf"^\d+: FLOCK +\w+ +WRITE +(\d+) +\w+:\w+:{inode} "
    pids = re.findall(row, Path("/proc/locks").read_text(), re.MULTILINE)
    return {int(pid) for pid in pids}


@contextmanager
def parent_folder(state: str, name: str) -> Iterator[tuple[int, str]]:
    """Open the folder that holds state/name, without following a link that the agent could plant."""
    *folders, leaf = name.split("/")
    flags = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW

    with ExitStack() as stack:
        descriptor = os.open(state, flags)
        stack.callback(os.close, descriptor)
        for folder in folders:
            descriptor = os.open(folder, flags, dir_fd=descriptor)
            stack.callback(os.close, descriptor)
        yield descriptor, leaf


def remove_stale_files(gateway: Gateway) -> None:
    """Unlink a dead gateway's pid and lock files."""
    for name in gateway.stale_files:
        path = f"{gateway.state}/{name}"
        try:
            with parent_folder(gateway.state, name) as (folder, leaf):
                os.unlink(leaf, dir_fd=folder)
        except FileNotFoundError:
            continue
        except OSError as error:
            log(f"cannot remove {path}: {error.strerror}")
        else:
            log(f"removed stale {path}")


def forwarders(ports: set[int]) -> dict[int, int]:
    """Map the pid of each socat that listens on one of the ports to that port."""
    found: dict[int, int] = {}
    for process in processes():
        if process.name not in SOCAT_NAMES:
            continue

        for argument in process.argv[1:]:
            listener = SOCAT_LISTENER.match(argument)
            if listener and int(listener[1]) in ports:
                found[process.pid] = int(listener[1])

    return found


def end_stale_forwarders(ports: set[int]) -> None:
    """Kill the forwarders on the ports, and wait for the ports to come free."""
    ended: set[int] = set()
    for pid, port in forwarders(ports).items():
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            continue
        except PermissionError as error:
            log(f"cannot end forwarder on port {port} (pid {pid}): {error.strerror}")
        else:
            log(f"ended stale forwarder on port {port} (pid {pid})")
            ended.add(pid)

    deadline = time.monotonic() + PORT_WAIT_SECONDS
    while any(map(has_files_open, ended)) and time.monotonic() < deadline:
        time.sleep(0.01)


def has_files_open(pid: int) -> bool:
    """A dying process keeps its sockets until it is a zombie."""
    try:
        return b"\nState:\tZ" not in Path(f"/proc/{pid}/status").read_bytes()
    except OSError:
        return False
