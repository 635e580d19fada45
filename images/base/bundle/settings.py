"""What the entrypoint knows about its agent: the contents of agent.json.

A gateway is an agent's long-running server, such as `hermes gateway run`.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path


class StartupError(Exception):
    """A reason not to start the agent, worded for whoever runs the container."""


def log(message: str) -> None:
    """Write one line to standard error, which may be closed."""
    with suppress(OSError):
        os.write(2, f"sandbox-entrypoint: {message}\n".encode(errors="backslashreplace"))


@dataclass(frozen=True)
class Gateway:
    """How to recognise the agent's gateway, and what a dead one leaves behind."""

    # A gateway is `interpreter script arguments…` or `interpreter -m module arguments…`.
    interpreter: str
    script: str
    module: str
    arguments: list[str]

    # The agent's state folder, and the pid and lock files in it, relative to that folder.
    state: str
    stale_files: list[str]


@dataclass(frozen=True)
class Token:
    """A secret that is made on the first start, unless the operator gives one."""

    variable: str
    file: str


@dataclass(frozen=True)
class Forward:
    """A port that socat opens on request, and the loopback port behind it."""

    listen: int
    to: int


@dataclass(frozen=True)
class Agent:
    """The whole of agent.json. Every key is optional."""

    user: str = "sandbox"
    runtime: str = "/run/sandbox"
    gateway: Gateway | None = None
    token: Token | None = None
    forwards: list[Forward] = field(default_factory=list)


def load(path: Path) -> Agent:
    """Read agent.json. An image without one gets the defaults."""
    try:
        keys = json.loads(path.read_bytes())
        if "gateway" in keys:
            keys["gateway"] = Gateway(**keys["gateway"])
        if "token" in keys:
            keys["token"] = Token(**keys["token"])
        if "forwards" in keys:
            keys["forwards"] = [Forward(**forward) for forward in keys["forwards"]]
        return Agent(**keys)
    except FileNotFoundError:
        return Agent()
    except (TypeError, ValueError) as error:
        raise StartupError(f"read {path}: {error}") from error
