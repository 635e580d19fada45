"""A recreated sandbox starts, and a live gateway is left alone."""

import shutil
import socket
import subprocess
from pathlib import Path
from typing import Any

from harness import AS_SANDBOX, AS_STRANGER, IDLE, PYTHON, STALE_FILES, TIMEOUT, SandboxTest, needs_root, python


def listening(port: int) -> bool:
    return f" 0100007F:{port:04X} 00000000:0000 0A " in Path("/proc/net/tcp").read_text()


class RecoveryTest(SandboxTest):
    def setUp(self) -> None:
        super().setUp()
        self.plant()
        self.locking = {"LOCK": str(self.state / "runtime/gateway.lock")}

    def plant(self) -> None:
        for name in STALE_FILES:
            (self.state / name).write_text("1\n")

    def remaining(self) -> list[str]:
        return [name for name in STALE_FILES if (self.state / name).exists()]

    def assert_verdict(self, alive: bool) -> None:
        for options in ({}, AS_SANDBOX):
            self.plant()
            result = self.enter("true", **options)
            self.assertEqual(self.remaining(), STALE_FILES if alive else [], result.stderr)


class StaleFiles(RecoveryTest):
    def test_they_go_and_nothing_else_does(self) -> None:
        other = self.state / "runtime/other.pid"
        other.touch()
        self.assert_verdict(alive=False)
        self.assertTrue(other.exists())

    def test_a_link_is_unlinked_and_not_followed(self) -> None:
        kept = self.root / "kept"
        kept.write_text("kept")
        links = {self.state / "gateway.pid": kept, self.state / "runtime/gateway.lock": self.root / "missing"}
        for link, target in links.items():
            link.unlink()
            link.symlink_to(target)
        self.enter("true")
        self.assertFalse(any(link.is_symlink() for link in links))
        self.assertEqual(kept.read_text(), "kept")

    def test_a_linked_folder_is_not_entered(self) -> None:
        elsewhere = (self.state / "runtime").rename(self.root / "elsewhere")
        (self.state / "runtime").symlink_to(elsewhere)
        self.assertIn("cannot remove", self.enter("true").stderr)
        self.assertTrue((elsewhere / "gateway.pid").exists())


class LiveGateway(RecoveryTest):
    def test_a_gateway_is_alive_until_it_is_killed(self) -> None:
        gateway = self.start(self.hermes, "gateway", "run", **AS_SANDBOX)
        self.assert_verdict(alive=True)
        self.assertFalse(self.token.exists())
        gateway.kill()
        self.wait_until(lambda: "(zombie)" in Path(f"/proc/{gateway.pid}/status").read_text())
        self.assert_verdict(alive=False)

    def test_other_ways_to_start_a_gateway(self) -> None:
        (self.root / "link").symlink_to(self.hermes)
        (self.root / "hermes_main.py").write_text(IDLE)
        ways: dict[str, tuple[list[str], dict[str, str]]] = {
            "through a relative link": (["./link", "gateway", "run", "--quiet"], {}),
            "as a module": ([PYTHON, "-m", "hermes_main", "gateway", "run"], {}),
            "by its lock": ([str(self.hermes), "gateway"], self.locking),
        }
        for name, (argv, env) in ways.items():
            with self.subTest(name):
                gateway = self.start(*argv, env=env, **AS_SANDBOX)
                self.assert_verdict(alive=True)
                self.stop(gateway)

    @needs_root
    def test_root_sees_it_without_ptrace(self) -> None:
        gateway = self.start(self.hermes, "gateway", "run", **AS_SANDBOX)
        entry = self.spawn("setpriv", "--bounding-set=-sys_ptrace", self.launcher, "true")
        self.assertIn(f"gateway is alive (pid {gateway.pid})", entry.communicate(timeout=TIMEOUT)[1])

    @needs_root
    def test_a_gateway_in_another_container_keeps_its_lock(self) -> None:
        container = ["unshare", "--pid", "--fork", "--mount-proc"]
        if subprocess.run([*container, "true"], capture_output=True, check=False).returncode:
            self.skipTest("cannot make a PID namespace")
        self.start(self.hermes, "gateway", "run", env=self.locking, **AS_SANDBOX)
        entry = self.spawn(*container, self.launcher, "true")
        self.assertIn("in another container", entry.communicate(timeout=TIMEOUT)[1])
        self.assertEqual(self.remaining(), STALE_FILES)

    def test_lookalikes_are_not_gateways(self) -> None:
        namesake = self.root / "hermes"
        self.script(namesake, self.hermes.read_text())
        self.start(*python(IDLE, "hermes gateway run"), **AS_SANDBOX)
        self.start(*python(IDLE, str(self.hermes), "gateway", "run"), env=self.locking, **AS_SANDBOX)
        self.start(namesake, "gateway", "run", **AS_SANDBOX)
        self.start(self.hermes, "chat", "gateway", "run", **AS_SANDBOX)
        self.start(self.hermes, "gateway", "status", **AS_SANDBOX)
        self.assert_verdict(alive=False)

    def test_the_right_arguments_with_another_executable(self) -> None:
        self.script(self.hermes, "echo ready; sleep 60")
        self.start(PYTHON, self.hermes, "gateway", "run", executable="/bin/sh", **AS_SANDBOX)
        self.assert_verdict(alive=False)

    @needs_root
    def test_another_users_gateway(self) -> None:
        self.start(self.hermes, "gateway", "run", **AS_STRANGER)
        self.start(self.hermes, "gateway", "run")
        self.assert_verdict(alive=False)


class Forwarders(RecoveryTest):
    def setUp(self) -> None:
        super().setUp()
        self.assertTrue(shutil.which("socat"), "these tests need socat")

    def forwarder(self, listen: int, to: int, **options: Any) -> subprocess.Popen[str]:
        listener = f"TCP-LISTEN:{listen},bind=127.0.0.1,fork,reuseaddr"
        process = self.spawn("socat", listener, f"TCP:127.0.0.1:{to}", **options)
        self.wait_until(lambda: listening(listen))
        return process

    def test_only_socat_on_our_port_is_ended(self) -> None:
        others = [
            self.forwarder(self.reserve_port(), self.port, **AS_SANDBOX),
            self.start(*python(IDLE, "socat", f"TCP-LISTEN:{self.port}"), **AS_SANDBOX),
        ]
        for options in ({}, AS_SANDBOX):
            stale = self.forwarder(self.port, self.inner_port, **options)
            self.enter("true", **options)
            self.assertIsNotNone(stale.poll())
        self.assertEqual([other.poll() for other in others], [None, None])

    @needs_root
    def test_one_that_cannot_be_ended_is_reported(self) -> None:
        self.forwarder(self.port, self.inner_port)
        self.assertIn("cannot end forwarder", self.enter("true", **AS_SANDBOX).stderr)

    def test_a_live_gateway_keeps_its_forwarder(self) -> None:
        self.start(self.hermes, "gateway", "run", **AS_SANDBOX)
        forwarder = self.forwarder(self.port, self.inner_port, **AS_SANDBOX)
        result = self.enter("true", env={"SANDBOX_LISTEN": "127.0.0.1"})
        self.assertNotIn("forwarding", result.stderr)
        self.assertIsNone(forwarder.poll())

    def test_nothing_listens_unless_asked(self) -> None:
        self.assertNotIn("forwarding", self.enter("true").stderr)

    def test_a_new_forwarder_replaces_the_old_and_ends_with_the_agent(self) -> None:
        self.forwarder(self.port, self.reserve_port(), **AS_SANDBOX)
        entry = self.start(self.launcher, *python(IDLE), env={"SANDBOX_LISTEN": "127.0.0.1"})
        self.addCleanup(entry.wait, TIMEOUT)
        self.addCleanup(entry.terminate)
        self.wait_until(lambda: listening(self.port))
        with socket.create_server(("127.0.0.1", self.inner_port)) as server:
            server.settimeout(TIMEOUT)
            with socket.create_connection(("127.0.0.1", self.port)) as client, server.accept()[0] as peer:
                client.sendall(b"ping")
                self.assertEqual(peer.recv(4), b"ping")
        entry.terminate()
        self.wait_until(lambda: not listening(self.port))

    def test_the_address_carries_no_options(self) -> None:
        self.enter("true", env={"SANDBOX_LISTEN": "127.0.0.1,fork"}, code=125)
