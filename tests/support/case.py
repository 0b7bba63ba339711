"""A test with a tracker, a directory and object names of its own."""

import contextlib
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from .client import Client
from .program import PATIENCE, Program, is_running, until

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SHMWARDEN_BUILD", ROOT / "build"))
BIN = BUILD / "bin"
SHMWARDEN = BIN / "shmwarden"
SHM = Path("/dev/shm")
NOBODY = 65534
needs_root = unittest.skipIf(os.geteuid() != 0, "only root can act as a second user")


class Case(unittest.TestCase):
    def setUp(self):
        self.tag = f"test{secrets.token_hex(5)}"
        self.dir = Path(tempfile.mkdtemp(prefix="shmwarden-")).resolve()
        self.env = {key: value for key, value in os.environ.items() if "SHMWARDEN" not in key}
        self.env.update(SHMWARDEN_DIR=str(self.dir / "state"), LC_ALL="C.UTF-8")
        self.env["XDG_CONFIG_HOME"] = str(self.dir / "config")
        self.addCleanup(self._leave_nothing)

    def _keepers(self):
        """They outlive a kill of the test's processes, and may then start a tracker."""
        mark, found = str(self.dir / "config").encode(), []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_keeper = (entry / "comm").read_bytes() in (b"keeper\n", b"wrapper\n")
                if is_keeper and mark in (entry / "environ").read_bytes():
                    found.append(int(entry.name))
        return found

    def _leave_nothing(self):
        if keepers := self._keepers():
            self.kill_trackers(*keepers)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.cli("history", check=False)  # Reclaims what the programs have just left.
        self.kill_trackers()
        for path in SHM.glob(f"*{self.tag}*"):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        shutil.rmtree(self.dir)

    def name(self, suffix="a"):
        return f"{self.tag}-{suffix}"

    def segment(self, suffix="a", size=4096):
        """Makes an untracked segment."""
        (SHM / self.name(suffix)).write_bytes(b"*" * size)
        return self.name(suffix)

    def command(self, *words, check=True, env=None, **options):
        done = subprocess.run(
            list(map(str, words)),
            **{"cwd": self.dir, "timeout": PATIENCE, **options},
            env={**self.env, **(env or {})},
            capture_output=True,
            errors="surrogateescape",
        )
        if check:
            self.assertEqual(done.returncode, 0, f"{words}: {done.stdout}{done.stderr}")
        return done

    def cli(self, *words, **options):
        return self.command(SHMWARDEN, *words, **options)

    def query(self, *words):
        return json.loads(self.cli(*words, "--json").stdout)

    def listed(self, name):
        """The row of `ls` for a name, or None."""
        rows = [row for row in self.query("ls") if row["name"] in (str(name), f"/{name}")]
        return rows[0] if rows else None

    def background(self, *words, env=None, **options):
        process = subprocess.Popen(
            list(map(str, words)),
            **{"cwd": self.dir, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options},
            env={**self.env, **(env or {})},
            text=True,
            start_new_session=True,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        return process

    def program(self, definitions="", *, run=(), prefix=(), python=sys.executable, env=None):
        """Starts a Program under `shmwarden run` with those flags, or with `run=None` without."""
        launcher = [*prefix, *([] if run is None else [SHMWARDEN, "run", *run, "--"]), python]
        program = Program(launcher, definitions, self.dir, {**self.env, **(env or {})})
        self.addCleanup(program.close)
        return program

    def install(self):
        """The program of an installation that every user can run."""
        self.command("cmake", "--install", BUILD, "--prefix", self.dir / "prefix")
        self.dir.chmod(0o755)
        return self.dir / "prefix/bin" / SHMWARDEN.name

    def holder(self, suffix="a", **how):
        """A program that has created a segment."""
        return self.program(**how).do(f"make({self.name(suffix)!r})")

    def serve(self, *flags, prefix=()):
        """A tracker in the foreground, once it has started."""
        server = self.background(*prefix, SHMWARDEN, "serve", *flags, stderr=subprocess.PIPE)
        self.assertIn("started", server.stderr.readline())
        return server

    def connect(self):
        self.cli("sweep")
        client = Client(self.query("status")["socket"])
        self.addCleanup(client.close)
        return client

    def scope(self):
        return Path(self.query("status")["socket"]).parent

    def job_files(self):
        """Without the files of runs, which anyone may execute."""
        return [path for path in self.scope().glob("jobs/*") if not path.stat().st_mode & 1]

    def tracker(self):
        """Its pid, once it runs. Until then `status` says 0, which to kill() is our own group."""
        return until(lambda: self.query("status")["pid"], "a tracker to run")

    def trackers(self):
        """The supervisors and trackers that this test's programs have started."""
        # Only a test with a /dev/shm and pids of its own may do without the variable.
        root = self.env.get("SHMWARDEN_DIR", SHM / f".shmwarden-{os.geteuid()}")
        mark = f"--detached\0{root}/".encode()
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (entry / "cmdline").read_bytes():
                    found.append(int(entry.name))
        return found

    def signal(self, pids, number):
        for pid in pids:
            assert pid > 0, "that would signal a whole group"
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill_trackers(self, *others):
        """Kills them, and `others`, so that none sees another die."""
        while pids := [*self.trackers(), *filter(is_running, others)]:
            self.signal(pids, signal.SIGSTOP)
            self.signal(pids, signal.SIGKILL)
            until(lambda: not any(map(is_running, pids)), "SIGKILL")

    def assert_goes(self, name):
        """Without any prompting. An absolute path stands for itself."""
        until(lambda: not os.path.lexists(SHM / name), f"{name} to go")

    def assert_stays(self, name):
        self.cli("sweep")
        self.assertTrue((SHM / name).exists(), f"{name} was removed")
