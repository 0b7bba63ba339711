"""`run --report`."""

import os
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.support import SHM, Case, in_namespaces, needs_root, until
from tests.support.users import MIB, OUTSIDER, as_user

OVERFILL = """
import mmap, os
fd = os.open("/dev/shm/x", os.O_CREAT | os.O_RDWR); os.unlink("/dev/shm/x")
os.ftruncate(fd, 100 << 20)
memory = mmap.mmap(fd, 0)
for offset in range(0, 100 << 20, 4096): memory[offset] = 1
"""


class Report(Case):
    def report(self, *words):
        return self.cli("run", "--report", "--", *words, check=False)

    def await_whole_survey(self):
        """Each round adds a little, in a directory whose access time shows that it was listed.

        The first listing may belong to a survey that had begun before this call. The second
        belongs to a later one, and the third shows that this has ended.
        """
        for _ in range(3):
            marker = Path(tempfile.mkdtemp(dir=SHM))
            with open(marker / "filling", "wb") as filling:
                os.utime(marker, (0, 0))
                filling.write(bytes(64 << 10))
            until(lambda marker=marker: marker.stat().st_atime > 0, "the report to look")
            self.addCleanup(shutil.rmtree, marker)

    @in_namespaces("64m")
    def test_a_bus_error_on_a_full_dev_shm_is_explained_with_its_cure(self):
        done = self.report(sys.executable, "-c", OVERFILL)
        self.assertEqual((done.returncode, done.stdout), (-signal.SIGBUS, ""))
        self.assertRegex(
            done.stderr,
            r"(?s)peaked at 6[34].* of 64.0 MiB.*Bus error \(SIGBUS\) with no room"
            r".*--shm-size=\d+m.*emptyDir",
        )

    @in_namespaces("64m")
    def test_another_bus_error_is_not_blamed_on_it(self):
        said = self.report("sh", "-c", "kill -BUS $$").stderr
        self.assertIn("not seen to be full", said)
        self.assertNotIn("no room", said)

    @in_namespaces()
    def test_the_peak_and_its_holder_are_known_after_the_room_has_come_back(self):
        for flags in ([], ["--kill-tree"]):
            program = self.program(OUTSIDER, run=["--report", *flags])
            pid = program.do(f"fd = hoard('x', {100 * MIB})").eval("os.getpid()")
            self.await_whole_survey()
            said = program.do("os.close(fd)").finish()
            self.assertRegex(
                said, rf"(?s)peaked at 10[01].\d MiB.*100.0 MiB  process {pid} .*--shm-size=128m"
            )

    @in_namespaces()
    def test_what_is_left_at_the_end_is_counted_in_full(self):
        program = self.program(OUTSIDER, run=["--report"]).do(f"put('x', {100 * MIB})")
        self.await_whole_survey()
        self.assertRegex(program.do(f"put('x', {102 * MIB})").finish(), r"102.0 MiB  ")

    @in_namespaces()
    def test_the_programs_status_and_signals_are_its_own(self):
        self.assertEqual(self.report("sh", "-c", "exit 7").returncode, 7)
        self.assertEqual(self.program(run=["--report"]).do("pass").kill(signal.SIGTERM), -15)

    @needs_root
    @in_namespaces()
    def test_a_lack_of_threads_does_not_change_the_status(self):
        shmwarden, env = self.install(), {"SHMWARDEN": "0"}
        fill = ["dd", "if=/dev/zero", "of=/dev/shm/a", "bs=1M", "count=20"]
        # The limit counts a user's processes in all namespaces, so this is one of its own.
        user = as_user(random.randrange(30_000, 60_000))
        for most in range(2, 7):
            limited = [*user, "prlimit", f"--nproc={most}", shmwarden]
            done = self.command(*limited, "run", "--report", "--", *fill, env=env)
            self.assertIn("peaked at", done.stderr)
