"""The command, the account, the secrets and the duties of an init process."""

import fcntl
import json
import os
import pty
import signal
import stat
import termios
from pathlib import Path

from harness import ACCOUNT, AS_SANDBOX, TIMEOUT, SandboxTest, needs_root, python

AWKWARD = ["a  b", "it's", '"quoted"', "$HOME", "$(id)", "a; b", "one\ntwo", "", "*", "\\", "é☃"]
PRINT_ARGUMENTS = "import json, sys; print(json.dumps(sys.argv[1:]))"


class Command(SandboxTest):
    def test_arguments_arrive_intact(self) -> None:
        self.assertEqual(json.loads(self.enter(*python(PRINT_ARGUMENTS, *AWKWARD)).stdout), AWKWARD)

    def test_the_variable_arrives_intact_and_replaces_the_arguments(self) -> None:
        for locale in ("C.UTF-8", "C"):
            with self.subTest(locale):
                command = json.dumps(["printf", "%s\\0", *AWKWARD])
                result = self.enter("false", env={"SANDBOX_COMMAND": command, "LANG": locale})
                self.assertEqual(result.stdout.split("\0")[:-1], AWKWARD)

    def test_the_agent_does_not_inherit_the_variable(self) -> None:
        self.assertNotIn("SANDBOX_COMMAND", self.enter(env={"SANDBOX_COMMAND": '["env"]'}).stdout)

    def test_an_empty_variable_is_unset(self) -> None:
        self.enter("true", env={"SANDBOX_COMMAND": ""})

    def test_a_bad_variable_never_falls_back_to_the_arguments(self) -> None:
        for text in ("echo hush", '"hush"', '{"hush": 1}', '["hush", 1]', '["hush\\u0000"]', "[]", '[""]', "null"):
            with self.subTest(text):
                result = self.enter("true", env={"SANDBOX_COMMAND": text}, code=125)
                self.assertIn("SANDBOX_COMMAND", result.stderr)
                self.assertNotIn("hush", result.stderr)

    def test_exit_codes(self) -> None:
        self.enter("sh", "-c", "exit 42", code=42)
        self.enter("sh", "-c", "kill -KILL $$", code=137)
        self.enter("no-such-program", code=127)
        self.enter("/etc/passwd", code=126)
        self.enter(code=125)

    def test_agent_json_keys_are_optional_but_checked(self) -> None:
        file = self.lib / "agent.json"
        file.write_text('{"gatway": {}}')
        self.assertIn("gatway", self.enter("true", code=125).stderr)
        file.write_text(json.dumps({"user": ACCOUNT.pw_name, "runtime": str(self.runtime)}))
        self.enter("true")


class Init(SandboxTest):
    def test_signals_are_forwarded(self) -> None:
        agent = python(
            "import signal, sys\n"
            "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"
            "print('ready', flush=True)\n"
            "sys.exit(signal.sigwait(signal.valid_signals()))"
        )
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1):
            with self.subTest(number.name):
                process = self.start(self.launcher, *agent)
                process.send_signal(number)
                self.assertEqual(process.wait(TIMEOUT), number)

    def test_a_terminals_interrupt_is_not_sent_again(self) -> None:
        # Outside the terminal's group, the agent can get SIGINT only from the entrypoint.
        agent = python(
            "import os, signal, sys\n"
            "os.setpgid(0, 0)\n"
            "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\n"
            "print('ready', flush=True)\n"
            "sys.exit(signal.sigtimedwait([signal.SIGINT], 0.5) is not None)"
        )
        terminal, line = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, line)
        process = self.start(self.launcher, *agent, stdin=line, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY))
        os.write(terminal, b"\x03")
        self.assertEqual(process.wait(TIMEOUT), 0)

    def test_the_agent_starts_with_default_signals(self) -> None:
        result = self.enter("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
        blocked, ignored = (int(line.split()[1], 16) for line in result.stdout.splitlines())
        self.assertEqual(blocked, 0)
        self.assertFalse(ignored & 1 << signal.SIGPIPE - 1)

    def test_orphans_are_adopted_and_reaped(self) -> None:
        process = self.spawn(self.launcher, "sh", "-c", "echo $(sleep 60 >/dev/null & echo $!); exec sleep 60")
        orphan = int(self.read_line(process))
        status = Path(f"/proc/{orphan}/status")
        self.wait_until(lambda: f"PPid:\t{process.pid}\n" in status.read_text())
        os.kill(orphan, signal.SIGKILL)
        self.wait_until(lambda: not status.exists())
        self.assertIsNone(process.poll())


class Privileges(SandboxTest):
    @needs_root
    def test_the_agent_is_unprivileged_however_it_is_started(self) -> None:
        for name, options in {"root": {"extra_groups": [0]}, "sandbox": AS_SANDBOX}.items():
            with self.subTest(name):
                lines = self.enter("cat", "/proc/self/status", **options).stdout.splitlines()
                status = {key: values for key, *values in map(str.split, lines)}
                self.assertEqual(status["Uid:"], [str(ACCOUNT.pw_uid)] * 4)
                self.assertEqual(status["Gid:"], [str(ACCOUNT.pw_gid)] * 4)
                self.assertNotIn("0", status["Groups:"])
                self.assertEqual(int(status["CapPrm:"][0], 16), 0)
                self.assertEqual(status["NoNewPrivs:"], ["1"])

    def test_home_follows_the_account(self) -> None:
        self.assertEqual(self.enter("printenv", "HOME", env={"HOME": "/root"}).stdout.strip(), ACCOUNT.pw_dir)

    def test_the_bundle_ignores_pythonpath_and_writes_no_byte_code(self) -> None:
        (self.root / "json.py").write_text("raise SystemExit(9)")
        self.enter("true", env={"PYTHONPATH": str(self.root)})
        self.assertFalse((self.lib / "__pycache__").exists())

    @needs_root
    def test_an_unsafe_runtime_folder_is_refused(self) -> None:
        self.runtime.chmod(0o775)
        self.enter("true", code=125)
        self.runtime.chmod(0o755)
        os.chown(self.runtime, ACCOUNT.pw_uid, 0)
        self.enter("true", code=125)
        self.runtime.rmdir()
        self.enter("true")
        self.runtime.symlink_to(self.bin)
        self.assertIn("must be a real directory", self.enter("true", code=125).stderr)


class Secrets(SandboxTest):
    def secret(self, name: str, value: str) -> None:
        file = self.runtime / "secrets" / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(value)
        file.chmod(0o400)

    @needs_root
    def test_roots_file_becomes_a_variable(self) -> None:
        self.secret("API_KEY", "hush $1\n")
        self.secret("notes.txt", "x")
        result = self.enter("printenv", "API_KEY")
        self.assertEqual(result.stdout, "hush $1\n")
        self.assertIn("notes.txt", result.stderr)
        self.assertNotIn("hush", result.stderr)

    def test_another_folder_can_be_named(self) -> None:
        (self.state / "API_KEY").write_text("hush")
        result = self.enter("printenv", "API_KEY", env={"SANDBOX_SECRETS_DIR": str(self.state)}, **AS_SANDBOX)
        self.assertEqual(result.stdout, "hush\n")
        self.enter("true", env={"SANDBOX_SECRETS_DIR": str(self.root / "missing")}, code=125)

    @needs_root
    def test_an_unreadable_or_empty_secret_stops_the_start(self) -> None:
        self.secret("API_KEY", "hush")
        self.assertIn("API_KEY", self.enter("true", code=125, **AS_SANDBOX).stderr)
        self.secret("API_KEY", "\n")
        self.assertIn("API_KEY", self.enter("true", code=125).stderr)

    def test_the_token_is_made_once_for_each_state_folder(self) -> None:
        first = self.enter("printenv", "TOKEN")
        self.assertRegex(first.stdout, r"^[0-9a-f]{64}$")
        self.assertNotIn(first.stdout.strip(), first.stderr)
        found = self.token.stat()
        self.assertEqual((found.st_uid, stat.S_IMODE(found.st_mode)), (ACCOUNT.pw_uid, 0o600))
        self.assertEqual(self.enter("printenv", "TOKEN").stdout, first.stdout)
        self.token.unlink()
        self.assertNotEqual(self.enter("printenv", "TOKEN").stdout, first.stdout)

    def test_a_supplied_token_is_not_stored(self) -> None:
        (self.bin / "TOKEN").write_text("mine")
        self.assertEqual(self.enter("printenv", "TOKEN", env={"SANDBOX_SECRETS_DIR": str(self.bin)}).stdout, "mine\n")
        self.assertFalse(self.token.exists())
