"""`shmwarden pick`: its limit, its count, and where its choices come from."""

import fcntl
import os
import re
import subprocess
from pathlib import Path

from tests.support import SHMWARDEN, Case, in_namespaces, until
from tests.support.program import PATIENCE

VARIABLE = "CUDA_VISIBLE_DEVICES"
SHOW = ["--", "sh", "-c", f"echo ${VARIABLE}"]
HOLD = ["--", "sh", "-c", f"echo ${VARIABLE}; read line"]


def naps_of(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status, re.MULTILINE)[1])


class _Picks(Case):
    def setUp(self):
        super().setUp()
        self.env.pop(VARIABLE, None)
        self.pick = [SHMWARDEN, "pick", "--prefix", self.dir / "use-"]

    def start(self, *flags):
        return self.background(*self.pick, *flags, *HOLD)

    def hold(self, *flags, gets):
        holder = self.start(*flags)
        self.assertEqual(holder.stdout.readline().strip(), gets)
        return holder

    def queue_up(self, *flags):
        waiter = self.start(*flags)
        status = ["lock", "--status", "use-0"]
        until(lambda: waiter.pid in [one["pid"] for one in self.query(*status)["waiters"]])
        return waiter

    def chosen(self, *flags, **options):
        return self.command(*self.pick, *flags, *SHOW, **options).stdout.strip()


class Limits(_Picks):
    def test_max_waits_for_a_choice_with_room_and_a_timeout_names_the_users(self):
        two = ["--among", "0,1", "--max", "2"]
        holders = [self.hold(*two, gets=choice) for choice in "0101"]
        busy = self.command(*self.pick, *two, "--timeout", "0.1", *SHOW, check=False)
        self.assertEqual(busy.returncode, 75)
        self.assertIn(f"process {holders[3].pid}", busy.stderr)
        first, _second = self.queue_up(*two), self.queue_up(*two)
        holders[1].kill()
        self.assertEqual(first.stdout.readline(), "1\n")

    def test_users_without_a_limit_count_against_one(self):
        first, second = (self.hold("--among", "0", gets="0") for _ in range(2))
        first.stdin.close(), first.wait(PATIENCE)
        one = ["--among", "0", "--max", "1", "--timeout", "0"]
        self.assertEqual(self.command(*self.pick, *one, *SHOW, check=False).returncode, 75)
        second.stdin.close(), second.wait(PATIENCE)
        self.assertEqual(self.chosen(*one), "0")

    def test_nothing_is_left_to_a_waiter_whose_own_limit_keeps_it_out(self):
        two = ["--among", "0", "--max", "2"]
        first, _second = self.hold(*two, gets="0"), self.hold(*two, gets="0")
        self.queue_up("--among", "0", "--max", "1")
        first.stdin.close(), first.wait(PATIENCE)
        self.assertEqual(self.chosen(*two, "--timeout", "0"), "0")

    def test_counts_in_opposite_orders_neither_deadlock_nor_overlap(self):
        work = f"for g in $(echo ${VARIABLE} | tr , ' '); do set -- $@ busy$g; done"
        work = ["--", "sh", "-c", f"{work}; mkdir $@ && sleep 0.01 && rmdir $@"]
        jobs = [
            self.background(*self.pick, "--among", among, "--max", "1", "--count", count, *work)
            for among in ("0,1,2", "2,1,0", "1,2,0")
            for count in (2, 1, 3, 2)
        ]
        self.assertEqual([job.wait(PATIENCE) for job in jobs], [0] * 12)

    def test_a_count_is_not_starved_and_holds_up_nobody_who_wants_something_else(self):
        one = ["--among", "0,1", "--max", "1"]
        holder = self.hold(*one, gets="0")
        both = self.queue_up(*one, "--count", "2")
        late = self.command(*self.pick, *one, "--timeout", "0", *SHOW, check=False)
        self.assertIn(f"{both.pid} (shmwarden pick", late.stderr)
        self.assertEqual(self.chosen("--among", "1,2", "--max", "1"), "2")
        holder.stdin.close()
        self.assertEqual(both.stdout.readline(), "0,1\n")

    def test_one_who_has_a_choice_may_pass_a_count_that_waits_for_it(self):
        one = ["--among", "0,1", "--max", "1"]
        inner = [*self.pick, *one, *SHOW]
        script = ["--", "sh", "-c", f'echo; read line; unset {VARIABLE}; "$@"', "-", *inner]
        outer = self.background(*self.pick, *one, *script)
        outer.stdout.readline()
        self.queue_up(*one, "--count", "2"), self.queue_up(*one)
        self.assertEqual(outer.communicate("\n", PATIENCE)[0], "1\n")

    def test_a_waiter_does_not_wait_at_every_look_for_one_who_was_stopped_in_its_turn(self):
        one = ["--among", "0", "--max", "1"]
        holder = self.hold(*one, gets="0")
        turn = os.open(self.dir, os.O_RDONLY)
        self.addCleanup(os.close, turn)
        fcntl.flock(turn, fcntl.LOCK_EX)
        waiter = self.queue_up(*one)
        (ticket,) = self.dir.glob(".shmwarden-wait-*")
        # The waiter looks at each renewal of its ticket, and one wait for the turn is 100 naps.
        before, renewals = naps_of(waiter.pid), set()
        until(lambda: renewals.add(ticket.stat().st_mtime_ns) or len(renewals) > 5)
        self.assertLess(naps_of(waiter.pid) - before, 100)
        holder.stdin.close()
        self.assertEqual(waiter.stdout.readline(), "0\n")

    def test_bad_input_names_its_cause(self):
        for flags, said in [
            (["--among", "0,0", "--count", "2"], "cannot pick 2 of 1 choice"),
            (["--among", "0", "--max", "0"], "--max takes a whole number"),
            (["--among", "0", "--max", "5000"], "4096"),
            (["--among", "0", "--timeout", "soon"], "--timeout"),
        ]:
            done = self.command(*self.pick, *flags, *SHOW, check=False)
            self.assertEqual(done.returncode, 2)
            self.assertIn(said, done.stderr)


class Devices(_Picks):
    def test_the_choices_are_what_the_scheduler_gave(self):
        self.assertEqual(self.chosen("--count", "2", env={VARIABLE: "GPU-a, 5,-1,7"}), "GPU-a,5")
        for nothing in ("", "-1", "NoDevFiles"):
            done = self.command(*self.pick, *SHOW, env={VARIABLE: nothing}, check=False)
            self.assertEqual((done.returncode, done.stdout), (1, ""))
            self.assertIn("has been given no device", done.stderr)

    def test_a_choice_outside_those_gets_a_warning(self):
        def warning(among, **env):
            return self.command(*self.pick, "--among", among, *SHOW, env=env).stderr

        self.assertRegex(warning("0, 2,1", **{VARIABLE: "2,3"}), "warning.*'0,1'.*'2,3'")
        self.assertEqual(warning("3", **{VARIABLE: "2,3"}) + warning("0"), "")

    def cover(self, directory):
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", directory], check=True)
        self.addCleanup(subprocess.run, ["umount", "-l", directory], check=True)

    def all_gpus(self, *flags):
        refusal = self.command(*self.pick, *flags, "--count", "99", *SHOW, check=False).stderr
        return refusal.rpartition("99 of ")[2]

    @in_namespaces()
    def test_without_the_variable_they_are_the_machines_gpus(self):
        self.env.update(SHMWARDEN_DIR=str(self.dir / "state"), PATH=str(self.dir))
        self.cover("/dev"), self.cover("/sys")
        Path("/dev/null").touch(), Path("/dev/shm").mkdir(), Path("/dev/dri").mkdir()
        self.assertIn("no GPU was found", self.all_gpus())

        for node, minor in enumerate([0, 128, 129]):
            directory = Path(f"/sys/class/kfd/kfd/topology/nodes/{node}")
            directory.mkdir(parents=True)
            (directory / "properties").write_text(f"simd_count 4\ndrm_render_minor {minor}\n")
        Path("/dev/dri/renderD129").touch()
        self.assertEqual(self.all_gpus(), "1 choice\n")

        listing = "GPU 0: A (UUID: GPU-1)\n  MIG 1g.5gb Device 0\nGPU 1: A (UUID: GPU-2)\n"
        (self.dir / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '{listing}'\n")
        (self.dir / "nvidia-smi").chmod(0o755)
        self.assertEqual(self.all_gpus(), "2 choices\n")

        for name in ("2", "5", "6", "ctl", "-uvm"):
            Path(f"/dev/nvidia{name}").touch()
        (self.dir / "sh").symlink_to("/bin/sh")
        self.assertEqual(self.chosen("--count", "3"), "0,1,2")
        self.assertEqual(self.all_gpus("--env", "HIP_VISIBLE_DEVICES"), "1 choice\n")
