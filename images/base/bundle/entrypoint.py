"""Prepare the sandbox, start its agent, and stay as the agent's init process."""

import ctypes
import ipaddress
import json
import os
import pwd
import re
import secrets
import signal
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import recovery
import settings
from settings import Agent, Forward, StartupError, Token, log

# The codes that env(1) and docker run use.
EXIT_NOT_STARTED = 125
EXIT_NOT_EXECUTABLE = 126
EXIT_NOT_FOUND = 127

# From <linux/prctl.h>. A subreaper adopts its descendants' orphans, as process 1 does.
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

# The si_code of a signal that the kernel sent, as it does for a key pressed in a terminal.
SI_KERNEL = 0x80

# Job control keeps its default, so that Ctrl-Z stops this process along with the agent.
WATCHED = signal.valid_signals() - {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
# A terminal sends these to the whole process group, so the agent already has them.
FROM_TERMINAL = {signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH}


def main(agent_file: Path, arguments: list[str]) -> int:
    """Run the startup command, and return its exit code."""
    # Blocked from the start, a stop request waits for the agent and is not lost.
    signal.pthread_sigmask(signal.SIG_BLOCK, WATCHED)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    try:
        return run(settings.load(agent_file), arguments)
    except (StartupError, OSError) as error:
        log(str(error))
        return EXIT_NOT_STARTED


def run(agent: Agent, arguments: list[str]) -> int:
    """Do what needs root, if there is root, and everything else without it."""
    command = startup_command(arguments)
    address = listen_address(agent)
    account = find_account(agent.user)

    check_runtime_folder(agent.runtime)
    load_secrets(agent.runtime)
    gateway_alive = recover(agent, account)

    drop_privileges(account)
    prctl(PR_SET_CHILD_SUBREAPER)
    if agent.token:
        load_token(agent.token, create=not gateway_alive)

    forwarders: set[int] = set()
    try:
        if address and not gateway_alive:
            forwarders.update(start_forwarder(address, forward) for forward in agent.forwards)
        return supervise(command, forwarders)
    finally:
        for pid in forwarders:
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)


def startup_command(arguments: list[str]) -> list[str]:
    """Take the command from SANDBOX_COMMAND, or else from the arguments."""
    command = arguments
    if text := os.environ.pop("SANDBOX_COMMAND", ""):
        command = parse_command(text)

    if not command or not command[0]:
        raise StartupError("no command: pass one as arguments or in SANDBOX_COMMAND")
    return command


def parse_command(text: str) -> list[str]:
    """Read the JSON array in SANDBOX_COMMAND."""
    # os.fsencode raises for an item that is no string, or that no program could be given.
    with suppress(TypeError, ValueError):
        words = json.loads(text)
        if isinstance(words, list) and all(b"\0" not in os.fsencode(word) for word in words):
            return words

    # The message leaves the value out, since it might hold a secret.
    raise StartupError('SANDBOX_COMMAND must be a JSON array of strings without NUL, such as ["echo", "a b"]')


def listen_address(agent: Agent) -> str | None:
    """Return SANDBOX_LISTEN, checked so that it cannot carry socat options."""
    text = os.environ.pop("SANDBOX_LISTEN", "")
    if not text:
        return None
    if not agent.forwards:
        raise StartupError("SANDBOX_LISTEN is set, but this image forwards no port")

    try:
        return str(ipaddress.IPv4Address(text))
    except ValueError:
        raise StartupError(f"SANDBOX_LISTEN must be an IPv4 address, not {text!r}") from None


def find_account(name: str) -> pwd.struct_passwd:
    """Look up the account that the agent runs as."""
    try:
        return pwd.getpwnam(name)
    except KeyError:
        raise StartupError(f"no account named {name}") from None


def check_runtime_folder(path: str) -> None:
    """Secrets may be read from here as root, so only root may decide what is in it."""
    try:
        found = os.lstat(path)
    except FileNotFoundError:
        # A tmpfs on /run hides the folder, and leaves nothing to read.
        return

    owned_by_root = found.st_uid == 0 and found.st_gid == 0
    if not owned_by_root or found.st_mode != stat.S_IFDIR | 0o755:
        raise StartupError(f"{path} must be a real directory with owner 0:0 and mode 0755")


def load_secrets(runtime: str) -> None:
    """Give the agent each file of the secrets folder as a variable of the same name."""
    chosen = os.environ.get("SANDBOX_SECRETS_DIR")
    folder = Path(chosen or f"{runtime}/secrets")
    if not chosen and not folder.exists():
        return

    for file in sorted(folder.iterdir()):
        if re.fullmatch(r"[A-Z_][A-Z0-9_]*", file.name) and file.is_file():
            os.environ[file.name] = read_secret(file)
        elif not file.name.startswith("."):
            log(f"ignored {file}: a secret is a file named like a variable, such as API_KEY")


def read_secret(file: Path) -> str:
    """Return a file's text without the line end that an editor or echo adds."""
    value = file.read_bytes().rstrip(b"\r\n")
    if not value or b"\0" in value:
        raise StartupError(f"secret {file} is empty or holds a NUL byte")
    return os.fsdecode(value)


def load_token(token: Token, create: bool) -> None:
    """Make the gateway's token at run time, so that no two sandboxes share one."""
    if os.environ.get(token.variable):
        return

    file = Path(token.file)
    if not file.exists():
        if not create:
            return
        create_token(token.variable, file)

    os.environ[token.variable] = read_secret(file)


def create_token(variable: str, file: Path) -> None:
    """Write a random token to the file, unless another start gets there first."""
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
        print(secrets.token_hex(32), file=draft, flush=True)
        os.fsync(draft.fileno())

        # Linked in whole, so that neither a crash nor a second start sees half a token.
        with suppress(FileExistsError):
            os.link(draft.name, file)
            log(f"generated {variable} in {file}")


def recover(agent: Agent, account: pwd.struct_passwd) -> bool:
    """Clear what a dead gateway left behind. Return True, and touch nothing, if one is alive."""
    if agent.gateway:
        with acting_as(account):
            live = recovery.find_live_gateway(agent.gateway, account.pw_uid)
        if live:
            log(f"gateway is alive ({live}); leaving its state alone")
            return True
        recovery.remove_stale_files(agent.gateway)

    recovery.end_stale_forwarders({forward.listen for forward in agent.forwards})
    return False


@contextmanager
def acting_as(account: pwd.struct_passwd) -> Iterator[None]:
    """Take on the account's ids for a while.

    Root in a container lacks CAP_SYS_PTRACE, and so cannot read another user's /proc/PID/exe.
    """
    if os.geteuid() != 0:
        yield
        return

    gid = os.getegid()
    os.setegid(account.pw_gid)
    os.seteuid(account.pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(gid)


def drop_privileges(account: pwd.struct_passwd) -> None:
    """Become the account for good: not even a setuid program leads back to root."""
    if os.geteuid() == 0:
        os.initgroups(account.pw_name, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)

    if os.getuid() == account.pw_uid:
        os.environ.update(HOME=account.pw_dir, USER=account.pw_name, LOGNAME=account.pw_name)

    prctl(PR_SET_NO_NEW_PRIVS)


def prctl(option: int) -> None:
    """Turn on one of the kernel's per-process flags."""
    libc = ctypes.CDLL(None, use_errno=True)
    on = ctypes.c_ulong(1)
    unused = ctypes.c_ulong(0)

    if libc.prctl(option, on, unused, unused, unused) != 0:
        raise StartupError(f"prctl {option}: {os.strerror(ctypes.get_errno())}")


def start_forwarder(address: str, forward: Forward) -> int:
    """Start socat without the agent's secrets, in a group that takes its connections with it."""
    listener = f"TCP4-LISTEN:{forward.listen},bind={address},fork,reuseaddr"
    command = ["socat", listener, f"TCP4:127.0.0.1:{forward.to}"]

    pid = os.posix_spawnp(command[0], command, {}, setsigmask=(), setpgroup=0)
    log(f"forwarding {address}:{forward.listen} to 127.0.0.1:{forward.to}")
    return pid


def supervise(command: list[str], forwarders: set[int]) -> int:
    """Run the command without a shell, passing on signals and reaping orphans until it ends."""
    try:
        # Python ignores these two signals, and the agent would inherit that.
        restored = (signal.SIGPIPE, signal.SIGXFSZ)
        agent = os.posix_spawnp(command[0], command, os.environ, setsigmask=(), setsigdef=restored)
    except OSError as error:
        log(f"cannot run {command[0]}: {error.strerror}")
        return EXIT_NOT_FOUND if isinstance(error, FileNotFoundError) else EXIT_NOT_EXECUTABLE

    while True:
        received = signal.sigwaitinfo(WATCHED)
        if received.si_signo != signal.SIGCHLD:
            forward_signal(received, agent)
            continue

        for pid, code in reap_children():
            if pid == agent:
                # Python gives -N for death by signal N, which a shell reports as 128 + N.
                return code if code >= 0 else 128 - code
            if pid in forwarders:
                forwarders.remove(pid)
                log(f"forwarder (pid {pid}) ended with code {code}")


def forward_signal(received: signal.struct_siginfo, agent: int) -> None:
    """Send a signal on to the agent, unless the terminal has sent it there already."""
    from_terminal = received.si_signo in FROM_TERMINAL and received.si_code == SI_KERNEL
    if not from_terminal:
        os.kill(agent, received.si_signo)


def reap_children() -> Iterator[tuple[int, int]]:
    """Yield the pid and exit code of each child that has ended. One SIGCHLD may stand for several."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return
        yield pid, os.waitstatus_to_exitcode(status)
