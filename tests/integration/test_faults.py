"""Too little memory, too few descriptors, and a /proc that hides."""

import errno
import itertools
import json
import os
import signal
import subprocess

from tests.support import BIN, SHM, SHMWARDEN, Case, in_namespaces

WORKER = "worker = mp.get_context('fork').Process(target=work); worker.start()"


class Faults(Case):
    def check_promises(self, *prefix):
        """Returns what the tracker and `doctor` say that they cannot do."""
        how = {"prefix": prefix}
        creator, replaced, reloader = (self.holder(suffix, **how) for suffix in "abc")
        main = self.program(
            f"def work(): make({self.name('d')!r}); os.fork() and os._exit(0); park()", **how
        )
        main.do(f"{WORKER}; os.waitpid(worker.pid, 0)")
        lock = f"import shmwarden; shmwarden.Lock({str(self.dir / 'lock')!r}).acquire()"
        creator.do(lock)
        waiter = self.program(**how).do("")
        waiter.begin(lock)
        said = self.query("status")["warnings"]
        findings = self.command(*prefix, SHMWARDEN, "doctor", "--json", check=False).stdout
        said += [one["check"] for one in json.loads(findings) if one["status"] != "ok"]

        self.program(**how).do(f"SharedMemory({self.name('a')!r})").kill()
        self.assert_stays(self.name("a"))
        creator.kill()
        self.assert_goes(self.name("a"))
        waiter.reply()
        (SHM / self.name("b")).unlink()
        self.segment("b")
        replaced.kill()
        self.assert_stays(self.name("b"))
        reloader.begin("os.execv('/bin/cat', ['cat'])")
        self.assert_goes(self.name("c"))
        main.kill()
        self.assert_stays(self.name("d"))
        os.killpg(main.pid, signal.SIGKILL)
        self.assert_goes(self.name("d"))
        return " ".join(said)

    def test_whichever_allocation_fails_the_program_runs_and_keeps_what_it_meant_to(self):
        tracker, results = self.connect(), set()
        for failures in (1, 10**6):
            for first in itertools.count(1):
                output = self.command(BIN / "starve", first, failures, f"/{self.name()}").stdout
                created, unregistered, starved = map(int, output.split())
                results |= {created, unregistered}
                tracker.must("sweep")
                self.assertTrue(created != 0 or (SHM / self.name()).exists(), (first, failures))
                for left in (SHM / self.name(), self.dir / "lock.0"):
                    left.unlink(missing_ok=True)
                if not starved:
                    break
        self.assertLessEqual({0, -errno.ENOMEM, -errno.ENOTRECOVERABLE}, results)

    def test_with_few_descriptors(self):
        self.assertIn("descriptors", self.check_promises("prlimit", "--nofile=64"))
        crowd = [self.background(BIN / "frames", self.name(number)) for number in range(60)]
        for process in crowd:
            self.assertIn("created", process.stdout.readline())
        self.assertIn("descriptor limit", self.query("status")["warnings"][0])
        for process in crowd:
            process.kill()
        for number in range(60):
            self.assert_goes(self.name(number))

    def test_with_too_few_descriptors_it_says_so_and_the_program_runs(self):
        program = self.program(prefix=["prlimit", "--nofile=24"]).do("consume(make())")
        self.assertIn("ulimit -n", program.finish())

    @in_namespaces()
    def test_with_hidepid_a_hidden_owner_is_not_taken_for_dead(self):
        subprocess.run(["mount", "-o", "remount,hidepid=ptraceable", "/proc"], check=True)
        # Without capabilities, a process that is not dumpable is hidden from its own user.
        powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        program = self.holder(prefix=powerless).do("import ctypes; ctypes.CDLL(None).prctl(4, 0)")
        peek = self.command(*powerless, "test", "-e", f"/proc/{program.pid}/stat", check=False)
        self.assertEqual(peek.returncode, 1)
        self.kill_trackers()
        self.command(*powerless, SHMWARDEN, "sweep")
        self.assert_stays(self.name())
        program.kill()
        self.assert_goes(self.name())
