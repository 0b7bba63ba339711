"""Linux 5.10, whose tmpfs has no birth times. The interpreter must have joblib and NumPy."""

import os

from tests.support import SHM, Case, until

JOBLIB = """
    import joblib, joblib.disk, numpy

    # joblib sleeps there while it waits for its tracker to remove the arrays.
    class Sleeps:
        seconds = 0
        def __getattr__(self, name): return getattr(time, name)
        def sleep(self, seconds): Sleeps.seconds += seconds; time.sleep(seconds)
    joblib.disk.time = Sleeps()

    def total(array):
        assert array.filename.startswith("/dev/shm/"), array.filename
        return int(array.sum())

    def call(value):
        array, Sleeps.seconds = numpy.full(1 << 19, value), 0
        totals = joblib.Parallel(2)(joblib.delayed(total)(array) for _ in range(4))
        return totals, Sleeps.seconds
"""
# joblib gives up after ten sleeps of 0.1 s. An emulated tracker may need a few of them.
STALL = 0.5


class OldKernel(Case):
    def assert_leaves_nothing(self, main):
        # The names of joblib's folders and of loky's semaphores have the pid in them.
        for path in SHM.glob(f"*[-_]{main.pid}[-_]*"):
            self.assert_goes(path)

    def test_this_kernel_has_no_birth_times_on_tmpfs(self):
        self.assertRegex(os.uname().release, r"^5\.10\.")
        self.assertEqual(self.command("stat", "--format=%w", SHM / self.segment()).stdout, "-\n")

    def test_doctor_names_the_missing_birth_times(self):
        findings = self.query("doctor")
        statuses = [one["status"] for one in findings if one["check"] == "birth times"]
        self.assertEqual(statuses, ["note"], findings)

    def test_each_parallel_call_leaves_nothing_and_does_not_stall(self):
        main = self.program(JOBLIB)
        folders = f"joblib_memmapping_folder_{main.pid}_*"
        for value in (1, 2, 3):
            main.begin(f"call({value})", "eval")
            totals, slept = main.reply(timeout=300)
            self.assertEqual(totals, [value << 19] * 4)
            self.assertEqual(list(SHM.glob(f"{folders}/*")), [])
            self.assertLess(slept, STALL)
        self.assertEqual(main.finish(), "")
        self.assert_leaves_nothing(main)

    def test_a_group_that_is_killed_in_a_parallel_call_leaves_nothing(self):
        main = self.program(JOBLIB).do("parallel = joblib.Parallel(2, return_as='generator')")
        main.do("array = numpy.ones(1 << 19)")
        main.do("results = parallel(joblib.delayed(park)(array) for _ in range(2))")
        until(lambda: list(SHM.glob(f"joblib_memmapping_folder_{main.pid}_*/*")), "the array")
        main.kill(group=True)
        self.assert_leaves_nothing(main)
