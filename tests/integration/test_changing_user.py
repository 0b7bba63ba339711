"""A root program that drops its rights has objects with two users' trackers."""

import signal

from tests.support import NOBODY, SHM, in_namespaces, keep, needs_root, until

from .test_guests import _Guests

START_WORKER = "worker = mp.get_context('fork').Process(target=park); worker.start()"


@needs_root
class DroppingRights(_Guests):
    def begin(self, before="make('before')", change="new_user()"):
        self.start()
        self.main.exec_again()  # That leaves it with no job.
        self.main.do(before).do(change).do("make('after')")

    def assert_stay(self, *names):
        self.cli("sweep"), self.as_nobody("sweep")
        self.assertEqual([name for name in names if not (SHM / name).exists()], [])

    @in_namespaces()
    def test_what_it_makes_before_and_after_goes_when_it_is_killed(self):
        self.begin()
        self.main.do("lock = mp.get_context('spawn').Lock()")
        self.assert_stay("before", "after")
        self.main.kill()
        until(lambda: not list(SHM.glob("[!.]*")), "all of them to go")

    @in_namespaces()
    def test_it_can_keep_both(self):
        self.begin()
        self.main.do(f"{keep('before')}; {keep('after')}; make('other')").kill()
        self.assert_goes("other")
        self.assert_stay("before", "after")

    def check_that_it_leaves_both_to_its_worker(self):
        worker = self.main.eval("worker.pid")
        self.main.begin("os._exit(0)")
        self.main.process.wait()
        self.assert_stay("before", "after")
        self.signal([worker], signal.SIGKILL)
        self.assert_goes("before"), self.assert_goes("after")

    @in_namespaces()
    def test_it_leaves_both_to_a_worker_from_before(self):
        self.begin(f"make('before'); {START_WORKER}")
        self.check_that_it_leaves_both_to_its_worker()

    @in_namespaces()
    def test_it_leaves_both_to_a_worker_from_after(self):
        self.begin()
        self.main.do(START_WORKER)
        self.check_that_it_leaves_both_to_its_worker()

    @in_namespaces()
    def test_it_can_go_back_and_forth(self):
        self.begin(change=f"os.seteuid({NOBODY})")
        self.main.do(f"os.seteuid(0); make('back'); {keep('after')}")
        self.main.do(f"os.seteuid({NOBODY}); make('forth')").kill()
        for name in ("before", "back", "forth"):
            self.assert_goes(name)
        self.assert_stay("after")
