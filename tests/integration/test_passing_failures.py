"""A failure that passes must not leave a program to the stock tracker, which removes too much."""

import shutil
import time

from tests.support import SHMWARDEN, Case, until
from tests.support.program import PATIENCE

HOG = """
    import contextlib, socket
    held = []
    def hold(path):
        held.append(socket.socket(socket.AF_UNIX))
        held[-1].connect(path)
        with contextlib.suppress(BrokenPipeError):
            held[-1].sendall(b'{"id": 1, "op": "hello"}\\n')
        return json.loads(held[-1].recv(4096))["ok"]
"""


class PassingFailures(Case):
    def setUp(self):
        super().setUp()
        self.attach = f"SharedMemory({self.segment('theirs')!r}).close()"

    def assert_was_tracked(self, attacher):
        attacher.do(f"make({self.name()!r})")
        self.assertIsNone(attacher.eval("resource_tracker._resource_tracker._pid"), attacher.stderr)
        attacher.kill()
        self.assert_goes(self.name())
        self.assert_stays(self.name("theirs"))

    def test_the_state_is_deleted_while_the_tracker_starts(self):
        self.cli("sweep")
        scope = self.scope()
        state, lock = scope.parent, scope / "tracker.lock"
        for _ in range(10):
            attacher = self.program().do("")
            self.kill_trackers()
            shutil.rmtree(state, ignore_errors=True)
            attacher.begin(self.attach)
            # The start takes a millisecond or two from here, which `until` would sleep through.
            deadline = time.monotonic() + PATIENCE
            while not lock.exists():
                self.assertLess(time.monotonic(), deadline, "no tracker has started")
            shutil.rmtree(state, ignore_errors=True)
            attacher.reply()
            self.cli("sweep")
            self.assert_was_tracked(attacher)

    def test_the_tracker_has_no_connection_to_spare(self):
        self.command("prlimit", "--nofile=64", SHMWARDEN, "sweep")
        path = str(self.scope() / "socket")
        # That leaves nine connections, of which no process gets more than four.
        hogs = [self.program(HOG, run=None) for _ in range(3)]
        for hog in hogs * 3:
            until(lambda hog=hog: hog.eval(f"hold({path!r})"), "a connection")
        self.assertIn("limit of 9 connections", self.cli("sweep", check=False).stderr)
        attacher = self.program().do(self.attach)
        for hog in hogs:
            hog.kill()
        until(lambda: self.cli("sweep", check=False).returncode == 0, "a free connection")
        self.assert_was_tracked(attacher)
