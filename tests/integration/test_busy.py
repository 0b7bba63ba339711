"""The short cuts for a busy program and a mass removal spare and reclaim as the long way does."""

import os

from tests.support import SHM, Case, keep, until

# Enough for its journal to grow, after which the news of a removal waits for the next record.
GET_BUSY = "for _ in range(5000): SharedMemory(create=True, size=9).unlink()"
RACE = """
    import threading
    from unittest import mock
    import _posixshmem
    def unlink_while_another_thread_makes_it_again(name):
        segment, real = SharedMemory(name, True, 9), _posixshmem.shm_unlink
        def unlink(path):
            real(path)
            maker = threading.Thread(target=make, args=[name])
            maker.start(); maker.join()
        with mock.patch.object(_posixshmem, "shm_unlink", unlink):
            segment.unlink()
"""
CONTEST = """
    import contextlib, threading
    def contest(name):
        wins = threading.Semaphore(0)
        def contend():
            while True:
                with contextlib.suppress(FileExistsError):
                    SharedMemory(name, True, 9).unlink()
                    wins.release()
        for _ in range(4): threading.Thread(target=contend).start()
        for _ in range(20): wins.acquire()
"""


class BusyWriter(Case):
    def test_its_last_unlink_is_found_though_it_says_no_more(self):
        self.program().do(GET_BUSY)
        until(lambda: self.query("status")["resources"] == 0, "the last record to go")

    def test_threads_that_race_for_one_name_leave_nothing_at_a_kill(self):
        for attempt in range(25):
            program = self.program(CONTEST).do(f"contest({self.name(attempt)!r})")
            program.kill()
            self.assert_goes(self.name(attempt))

    def test_late_news_of_an_unlink_does_not_touch_a_successor(self):
        program = self.program().do(GET_BUSY)
        program.do(f"SharedMemory({self.name()!r}, True, 9).unlink()")
        successor = self.holder()
        program.do(f"make({self.name('b')!r})").kill()
        self.assert_goes(self.name("b"))
        self.assert_stays(self.name())
        successor.kill()
        self.assert_goes(self.name())

    def test_nor_does_it_untrack_one_that_another_thread_has_made(self):
        for before in ("pass", GET_BUSY):
            program = self.program(RACE).do(before)
            program.do(f"unlink_while_another_thread_makes_it_again({self.name()!r})").kill()
            self.assert_goes(self.name())

    def test_a_journal_that_is_cut_just_before_any_claim_does_not_kill_it(self):
        program = self.program("import ctypes, glob, shmwarden._library as library")
        program.do(f"name = make({self.name()!r}).encode(); spawn = mp.get_context('spawn')")
        cut = f"for path in glob.glob('{self.scope()}/journals/*'): os.truncate(path, 0)"
        for claim in (
            "consume(make())",
            "spawn.Lock()",
            "assert library.lib.shmwarden_register(library.Wire.SHM, b'/' + name, 0, 0) == 0",
        ):
            program.do(f"{claim}\n{cut}\n{claim}")
        self.assertEqual(program.finish(), "")


class MassRemoval(Case):
    def test_it_spares_successors_and_what_is_kept_and_takes_all_the_rest(self):
        names = [self.name(number) for number in range(3000)]
        kept, replaced, large = names[::97], names[1::89], names[2::500]
        program = self.program().do(f"for name in {names}: make(name)")
        program.do("\n".join(map(keep, kept)))
        for name in large:
            with open(SHM / name, "r+b") as file:
                os.posix_fallocate(file.fileno(), 0, 8 << 20)
        for name in replaced:
            (SHM / name).unlink()
            (SHM / name).write_text("a stranger's")
        program.kill()
        self.cli("sweep")
        spared = {*kept, *replaced}
        self.assertEqual({path.name for path in SHM.glob(f"{self.tag}*")}, spared)
        removed = sorted(row["name"][1:] for row in self.query("history"))
        self.assertEqual(removed, sorted(set(names) - spared))
