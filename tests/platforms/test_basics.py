"""What must work on every system. SHMWARDEN_BUILD is an unpacked tarball, or a venv."""

import os
import signal
import sys
from pathlib import Path

from tests.support import ROOT, SHM, SHMWARDEN, Case, ProgramError

# The C programs, which tests/platforms/systems.sh compiles beside the tarball.
PROGRAMS = Path("/stage/programs")
# An emulated processor takes seconds to start each Python.
SLOW = 300


class Basics(Case):
    def test_the_main_job(self):
        demo = ROOT / "libclient/examples/crash.py"
        done = self.cli("run", "--", sys.executable, demo, timeout=SLOW)
        self.assertEqual((done.stdout.count(": ok"), done.stderr), (3, ""), done.stdout)
        self.assertIn("the checkpoint stays", done.stdout)

    def test_a_killed_group_leaves_nothing(self):
        main = self.program().do("spawn = mp.get_context('spawn'); lock = spawn.Lock()")
        main.do(f"make({self.name('main')!r}); pool = spawn.Pool(1)")
        main.do(f"pool.apply(make, [{self.name('worker')!r}])")
        semaphore = "sem." + main.eval("lock._semlock.name[1:]")
        made = [self.name("main"), self.name("worker"), semaphore]
        for name in made:
            self.assert_stays(name)
        main.kill(group=True)
        for name in made:
            self.assert_goes(name)

    def test_a_lock_passes_to_its_waiter_when_the_holder_is_killed(self):
        lock = "import shmwarden; lock = shmwarden.Lock('gpu')"
        holder, waiter = self.program(lock).do("lock.acquire()"), self.program(lock)
        with self.assertRaisesRegex(ProgramError, f"TimeoutError.*{holder.pid}"):
            waiter.do("with shmwarden.Lock('gpu', timeout=0): pass")
        waiter.begin("lock.acquire()", "eval")
        self.assert_stays(self.dir / "gpu.0")
        self.assertFalse(waiter.has_replied())

        holder.kill()
        self.assertTrue(waiter.reply())
        self.assert_stays(self.dir / "gpu.0")
        self.assertIn(f"\npid {waiter.pid}\n", (self.dir / "gpu.0").read_text())
        waiter.kill()
        self.assert_goes(self.dir / "gpu.0")

    def test_the_lock_command_frees_its_slot_when_it_is_killed(self):
        holder = self.background(SHMWARDEN, "lock", "gpu", "--", "sh", "-c", "echo in; read _")
        self.assertEqual(holder.stdout.readline(), "in\n")
        self.assert_stays(self.dir / "gpu.0")
        os.killpg(holder.pid, signal.SIGKILL)
        self.assert_goes(self.dir / "gpu.0")

    def test_a_run_reclaims_what_a_c_program_made(self):
        unaware = [PROGRAMS / "unaware", f"/{self.name()}"]
        program = self.background(SHMWARDEN, "run", "--native", "--", *unaware)
        self.assertEqual(program.stdout.readline(), "created\n")
        self.assert_stays(self.name()), self.assert_stays(f"sem.{self.name()}")
        os.killpg(program.pid, signal.SIGKILL)
        self.assert_goes(self.name()), self.assert_goes(f"sem.{self.name()}")

    def test_a_program_without_libpthread_keeps_its_mutexes(self):
        def run(suffix, *flags):
            paths = [SHM / self.name(suffix), SHM / self.name(f"{suffix}-of-child")]
            done = self.cli("run", *flags, "--", PROGRAMS / "unthreaded", *paths, timeout=SLOW)
            self.assertEqual((done.stdout, done.stderr), ("0\n", ""))
            return paths

        for path in run("plain"):
            self.assert_stays(path)
        own, of_child = run("native", "--native")
        self.assert_goes(own)
        # qemu-user makes a real fork of a vfork.
        if os.uname().machine == "x86_64":
            self.assert_stays(of_child)

    def test_a_c_program_that_links_the_tarballs_library_is_tracked(self):
        creator = self.background(PROGRAMS / "frames", self.name())
        self.assertIn("created", creator.stdout.readline())
        self.assertIn("attached", self.command(PROGRAMS / "frames", self.name(), input="").stdout)
        self.assert_stays(self.name())
        creator.kill()
        self.assert_goes(self.name())
