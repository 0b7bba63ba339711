"""shmwarden.Lock and pick, and their commands."""

import os
import random
import re
import signal
from pathlib import Path

from tests.support import SHMWARDEN, Case, ProgramError, is_running, state_of, until

LOCKS = """
    import fcntl, shmwarden
    lock = shmwarden.Lock("gpu")

    def contend():
        # A seat is a flock, which a death frees before the slot. With no seat, four are inside.
        seats = [open(f"seat{n}", "w") for n in range(3)]
        while True:
            with shmwarden.Lock("gpu", 3) as held:
                try: fcntl.flock(seats[held.slot], fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError: open("overlap", "w")
                with open("turns", "a") as turns: turns.write(".")
                time.sleep(0.002)
                fcntl.flock(seats[held.slot], fcntl.LOCK_UN)
"""


class Locks(Case):
    def user(self, code="", **how):
        return self.program(LOCKS, **how).do(code)

    def waiter(self, code="lock.acquire()"):
        program = self.user()
        program.begin(code, "eval")
        descriptors = Path(f"/proc/{program.pid}/fd")

        def is_waiting():
            try:
                links = [os.readlink(fd) for fd in descriptors.iterdir()]
            except FileNotFoundError:
                return False  # It has just closed one.
            return program.has_replied() or any("inotify" in link for link in links)

        until(is_waiting, "the wait to begin")
        return program

    def stamp_of_a_dead_holder(self):
        holder = self.user("lock.acquire()")
        stamp = (self.dir / "gpu.0").read_text()
        holder.kill()
        self.assert_goes(self.dir / "gpu.0")
        return stamp

    def test_a_waiter_wakes_on_a_release_and_on_a_death_even_with_no_tracker(self):
        first, second = self.user("lock.acquire()"), self.waiter()
        self.assertFalse(second.has_replied())
        first.do("lock.release()")
        self.assertTrue(second.reply())
        third = self.waiter()
        self.signal(self.trackers(), signal.SIGSTOP)
        second.kill()
        self.assertTrue(third.reply())
        self.signal(self.trackers(), signal.SIGCONT)
        self.assert_stays(self.dir / "gpu.0")

    def test_it_excludes_and_respects_plain_o_excl(self):
        program = self.user("lock.acquire()")
        with self.assertRaises(FileExistsError):
            open(self.dir / "gpu.0", "x").close()
        program.do("lock.release()")
        open(self.dir / "gpu.0", "x").close()
        with self.assertRaisesRegex(ProgramError, "TimeoutError.*gpu.0.*no stamp"):
            program.do("with shmwarden.Lock('gpu', timeout=0.05): pass")
        waiter = self.waiter("lock.wait()")
        (self.dir / "gpu.0").unlink()
        self.assertTrue(waiter.reply())
        self.assertFalse((self.dir / "gpu.0").exists())

    def test_it_says_who_holds_it_and_works_as_a_decorator(self):
        holder = self.user("two = shmwarden.Lock('gpu', 2); two.acquire()")
        other = self.user("""
            two = shmwarden.Lock("gpu", slots=2)
            @two
            def inside(): return [[one.pid for one in two.holders()], two.acquire(blocking=False)]
        """)
        self.assertEqual(other.eval("inside()"), [[holder.pid, other.pid], False])
        self.assertFalse((self.dir / "gpu.1").exists())

    def test_ctrl_c_interrupts_a_wait(self):
        self.user("lock.acquire()")
        waiter = self.waiter()
        until(lambda: state_of(waiter.pid) == "S")
        self.signal([waiter.pid], signal.SIGINT)
        with self.assertRaisesRegex(ProgramError, "KeyboardInterrupt"):
            waiter.reply()

    def test_a_lock_from_before_a_reboot_is_broken_by_exactly_one(self):
        stamp = re.sub("boot .*", "boot earlier", self.stamp_of_a_dead_holder())
        programs = [self.user() for _ in range(5)]
        for _ in range(10):
            (self.dir / "gpu.0").write_text(re.sub(r"\npid \d+", f"\npid {os.getpid()}", stamp))
            for program in programs:
                program.begin("lock.acquire(timeout=0.03)", "eval")
            (winner,) = [program for program in programs if program.reply()]
            winner.do("lock.release()")

    def test_another_hosts_lock_is_never_broken_and_a_long_wait_says_whose_it_is(self):
        stamp = re.sub("host .*", "host far-away", self.stamp_of_a_dead_holder())
        (self.dir / "gpu.0").write_text(re.sub("boot .*", "boot other", stamp))
        program = self.user("shmwarden._locks._LONG_WAIT = 0.01")
        self.assertFalse(program.eval("lock.acquire(timeout=0.3)"))
        (warning,) = program.finish().splitlines()
        self.assertIn("on far-away", warning)

    def test_32_processes_on_3_slots_under_random_kills(self):
        parent = self.user("signal.signal(signal.SIGCHLD, signal.SIG_IGN); open('turns', 'w')")
        pids = [parent.eval("os.fork() or contend()") for _ in range(32)]
        turns = self.dir / "turns"
        for _ in range(100):
            before = turns.stat().st_size
            until(lambda before=before: turns.stat().st_size > before, "someone to get a slot")
            holders = parent.eval("[one.pid for one in shmwarden.Lock('gpu', 3).holders()]")
            victim = random.choice([pid for pid in holders if pid in pids] + [random.choice(pids)])
            self.signal([victim], signal.SIGKILL)
            pids[pids.index(victim)] = parent.eval("os.fork() or contend()")
        self.signal(pids, signal.SIGKILL)
        # One that is still dying can take a slot.
        until(lambda: not any(map(is_running, pids)), "them to die")
        until(lambda: not list(self.dir.glob("gpu.*")), "every slot to come free")
        self.assertFalse((self.dir / "overlap").exists())

    def test_bad_input_names_its_cause(self):
        program = self.user()
        for call, error in [
            ("shmwarden.Lock('gpu', 0)", "ValueError.*slots"),
            ("shmwarden.Lock('missing/gpu').acquire()", "FileNotFoundError.*missing"),
            ("lock.release()", "RuntimeError.*not held"),
            ("shmwarden.pick([])", "ValueError.*no choices"),
        ]:
            with self.assertRaisesRegex(ProgramError, error):
                program.do(call)

    def test_pick_spreads_evenly_and_counts_only_the_living(self):
        programs = [self.user() for _ in range(6)]
        for program in programs:
            program.begin("shmwarden.pick([0, 1, 'a/b']).choice", "eval")
        choices = [program.reply() for program in programs]
        self.assertCountEqual(choices, [0, 1, "a/b"] * 2)
        programs[choices.index(1)].kill()
        last = self.user("with shmwarden.pick([0, 1, 'a/b']) as choice: pass")
        self.assertEqual(last.eval("[choice, shmwarden.pick([0, 1]).choice]"), [1, 1])

    def test_pick_takes_a_limit_a_count_and_the_schedulers_devices(self):
        given = {"CUDA_VISIBLE_DEVICES": "4,5,6"}
        first, second = self.user(env=given), self.user(env=given)
        self.assertEqual(first.eval("(held := shmwarden.pick(count=2, max=1)).choice"), ["4", "5"])
        self.assertEqual(second.eval("shmwarden.pick([5, 6], max=1).choice"), 6)
        with self.assertRaisesRegex(ProgramError, f"TimeoutError.*process {first.pid}"):
            second.do("shmwarden.pick(max=1, timeout=0.05)")
        second.begin("shmwarden.pick(max=1, count=2).choice", "eval")
        first.do("held.release()")
        self.assertEqual(second.reply(), ["4", "5"])
        first.do("shmwarden.pick([0]); shmwarden.pick([4, 7], env='CUDA_VISIBLE_DEVICES')")
        (warning,) = first.finish().splitlines()
        self.assertIn("'7', outside what this job was given", warning)

    def test_a_waiter_keeps_its_place_through_signals_and_its_own_short_waits(self):
        def waiters():
            return [one["pid"] for one in self.query("lock", "--status", "gpu")["waiters"]]

        self.user("lock.acquire()")
        first = self.user("shmwarden._locks._LONG_WAIT = 0.05")
        first.do("signal.signal(signal.SIGALRM, lambda *_: os.write(2, b'.'))")
        first.begin("signal.setitimer(signal.ITIMER_REAL, 0.08, 0.08); lock.acquire()")
        until(waiters)
        second = self.waiter()
        until(lambda: second.pid in waiters())
        before = len(first.stderr)
        until(lambda: len(first.stderr) > before + 3, "more signals")
        self.assertEqual(
            until(lambda: len(both := waiters()) == 2 and both), [first.pid, second.pid]
        )

    def test_a_timeout_ends_under_frequent_signals_behind_a_holder_that_has_ended(self):
        holder = self.background(SHMWARDEN, "lock", "gpu", "--", "sh", "-c", "(echo; read x); :")
        holder.stdout.readline(), holder.kill(), holder.wait()
        program = self.user("signal.signal(signal.SIGALRM, lambda *_: None)")
        program.do("signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)")
        self.assertFalse(program.eval("lock.acquire(blocking=False) or lock.acquire(timeout=0.1)"))

    def test_each_asyncio_task_gives_back_its_own_slot(self):
        program = self.user("""
            import asyncio
            two = shmwarden.Lock("gpu", 2)
            async def work(may_end):
                with two: await may_end.wait()
            async def main():
                events = [asyncio.Event(), asyncio.Event()]
                tasks = [asyncio.create_task(work(event)) for event in events]
                await asyncio.sleep(0)
                events[0].set(); await tasks[0]
                return [one.slot for one in two.holders()]
        """)
        self.assertEqual(program.eval("asyncio.run(main())"), [1])

    def test_one_who_lets_go_and_asks_again_comes_after_those_who_wait(self):
        holder, waiter = self.user("lock.acquire()"), self.waiter()
        until(lambda: self.query("lock", "--status", "gpu")["waiters"])
        self.assertFalse(holder.eval("lock.release() or lock.acquire(blocking=False)"))
        self.assertTrue(waiter.reply())

    def test_a_wait_for_the_command_above_says_so_and_one_for_a_plain_parent_does_not(self):
        under = self.user(prefix=[SHMWARDEN, "lock", "gpu", "--"])
        self.assertFalse(under.eval("lock.acquire(timeout=0.1)"))
        self.assertIn("waits for its own parent", under.finish())
        parent = self.user("lock.acquire()")
        parent.do("os.waitpid(os.fork() or os._exit(lock.acquire(timeout=0.1)), 0)")
        self.assertEqual(parent.finish(), "")

    def test_the_commands_hold_for_as_long_as_their_program_runs(self):
        report = ["--", "sh", "-c", "echo $SHMWARDEN_SLOT$GPU; read line"]
        lock = [SHMWARDEN, "lock", "--slots", "2", "gpu"]
        pick = [SHMWARDEN, "pick", "--among", "a,b", "--env", "GPU"]
        running = []
        for words, said in [(lock, "0"), (lock, "1"), (pick, "a"), (pick, "b")]:
            running.append(self.background(*words, *report))
            self.assertEqual(running[-1].stdout.readline().strip(), said)
        busy = self.command(*lock, "--timeout", "0", "--", "true", check=False)
        self.assertEqual(busy.returncode, 75)
        self.assertIn(f"held by process {running[0].pid}", busy.stderr)
        running[1].kill()
        self.assertEqual(self.command(*lock, *report, input="\n").stdout, "1\n")
