"""`du` accounts for every byte, and leads to what can be freed."""

import os
import re
import signal

from tests.support import (
    NEW_CONTAINER,
    SHM,
    SHMWARDEN,
    Case,
    in_namespaces,
    is_running,
    needs_root,
    until,
)
from tests.support.users import ALICE, BOB, MIB, OUTSIDER, UsersCase

ACCOUNTS = ("tracked", "untracked", "other_containers", "unlinked", "state")


def adds_up(usage):
    return (
        sum(usage[account]["allocated"] for account in ACCOUNTS) + usage["unseen"] == usage["used"]
    )


class Accounts(Case):
    def outsider(self, **how):
        return self.program(OUTSIDER, run=None, **how)

    def next_step(self):
        return self.cli("du").stdout.rpartition("Next: ")[2].strip()

    @in_namespaces("64m")
    def test_an_unlinked_file_counts_once_under_its_oldest_holder(self):
        parent = self.outsider().do(f"fd = hoard('gone', {30 * MIB}); map_and_close(os.dup(fd))")
        child = parent.eval("os.fork() or park()")
        (SHM / "small").write_bytes(bytes(MIB))
        usage = self.query("du")
        (holder,) = usage["holders"]
        self.assertEqual((holder["pid"], holder["allocated"]), (parent.pid, 30 * MIB))
        self.assertEqual(holder["pids"], [parent.pid, child])
        self.assertEqual((usage["unseen"], usage["unexplained"]), (0, 30 * MIB))
        self.assertTrue(adds_up(usage))
        self.assertRegex(self.next_step(), f"^ps -fp {parent.pid},{child} ")
        self.assertRegex(
            self.cli("why", "gone").stdout, f"(?s)30.0 MiB, unlinked.*process {child} "
        )

    @in_namespaces("64m")
    def test_a_process_whose_first_thread_has_exited_still_holds(self):
        holder = self.outsider().do(f"hoard('gone', {8 * MIB})")
        holder.begin("import threading; threading.Thread(target=park).start(); c.pthread_exit(0)")
        until(lambda: not is_running(holder.pid), "the first thread to exit")
        self.assertEqual([row["pid"] for row in self.query("du")["holders"]], [holder.pid])

    @in_namespaces("64m")
    def test_links_and_semaphores_are_not_counted_twice(self):
        self.outsider().do(f"put('a', {4 * MIB}); os.link('/dev/shm/a', '/dev/shm/b')").do(
            "os.mkdir('/dev/shm/d'); os.link('/dev/shm/a', '/dev/shm/d/c')"
        ).do("c.sem_open(b'/s', os.O_CREAT, 0o600, 0)")
        usage = self.query("du")
        self.assertEqual(
            usage["untracked"]["allocated"], 4 * MIB + os.stat(SHM / "sem.s").st_blocks * 512
        )
        self.assertEqual(usage["holders"], [])

    @in_namespaces("64m")
    def test_small_files_are_added_up_by_pattern_with_their_labels(self):
        letters = [a + b for a in "ghijk" for b in "uvwxyz"]
        for name in [f"torch_1_{n}_0" for n in range(300)] + [f"tmp{pair}" for pair in letters]:
            (SHM / name).write_bytes(bytes(64 << 10))
        for pair in letters:
            (SHM / (pair * 2)).write_bytes(bytes(MIB))
        rows = [(row["name"], row["objects"], row["label"]) for row in self.query("du")["patterns"]]
        self.assertEqual(rows[:2], [("torch_*", 300, "PyTorch tensor"), ("tmp*", 30, None)])
        self.assertIn("and 24 more, with 24.0 MiB in all", self.cli("du").stdout)
        self.assertEqual(self.next_step(), "shmwarden clean --older-than 0 '/dev/shm/torch_*'")
        entry = self.query("du")["untracked_entries"][0]
        self.assertEqual(entry["uid"], os.geteuid())
        self.assertLess(entry["age"], 600)

    @in_namespaces("64m")
    def test_advice_to_clean_unknown_files_warns_while_they_are_being_used(self):
        shards = [SHM / f"shard_{number}" for number in range(30)]
        for shard in shards:
            shard.write_bytes(bytes(MIB))
            os.utime(shard, (0, 0))
        self.assertEqual(self.next_step(), "shmwarden clean '/dev/shm/shard_*'")
        shards[7].read_bytes()
        self.assertIn("a program may still want them", self.next_step())

    @in_namespaces("64m")
    def test_only_what_takes_room_in_dev_shm_counts_toward_it(self):
        (self.dir / "far").write_bytes(bytes(8 * MIB))
        (SHM / "outer").mkdir()
        for name in ("tracked", "stray"):
            (SHM / "outer" / name).write_bytes(bytes(2 * MIB))
        for path in (self.dir / "far", SHM / "outer/tracked"):
            self.cli("track", "file", path, "--pid", os.getpid())
        usage = self.query("du")
        self.assertEqual(
            [usage[key]["bytes"] for key in ("tracked", "untracked", "elsewhere")],
            [2 * MIB, 2 * MIB, 8 * MIB],
        )
        self.assertTrue(adds_up(usage))

    @in_namespaces("64m")
    def test_a_successor_is_not_put_on_its_predecessors_account(self):
        self.program().do("for n in range(5): make(f'n{n}')")
        self.cli("sweep")
        (SHM / "n3").unlink()
        (SHM / "n3").write_bytes(bytes(MIB))
        usage = self.query("du")
        self.assertEqual((usage["tracked"]["objects"], usage["untracked"]["bytes"]), (4, MIB))

    @in_namespaces("64m")
    def test_a_large_file_does_not_hide_behind_the_name_of_state(self):
        (SHM / ".shmwarden-x").mkdir()
        (SHM / ".shmwarden-x/data").write_bytes(bytes(30 * MIB))
        self.assertRegex(self.cli("du").stdout, r"\.shmwarden-x +1 +30.0 MiB")

    @in_namespaces("64m")
    def test_the_next_step_ends_stuck_workers_that_have_no_named_object(self):
        main = self.program(OUTSIDER + f"def work(up): hoard('x', {40 * MIB}); up.set(); park()")
        main.do("spawn = mp.get_context('spawn'); up = spawn.Event()")
        main.do("spawn.Process(target=work, args=[up]).start(); up.wait()")
        main.kill()
        (SHM / "stray").write_bytes(bytes(MIB))
        step = self.next_step()
        self.assertRegex(step, f"^shmwarden reap {main.pid}-")
        self.command("sh", "-c", f"{SHMWARDEN.parent}/{step}")
        self.assertLess(self.query("du")["used"], 4 * MIB)

    @in_namespaces("64m")
    def test_the_next_step_passes_over_a_live_job_for_what_is_stale(self):
        self.program(OUTSIDER).do(f"make('live', {30 * MIB}); put('live', {30 * MIB})")
        (SHM / "stale").write_bytes(bytes(10 * MIB))
        self.assertEqual(self.next_step(), "shmwarden why /stale")

    @in_namespaces("64m")
    def test_each_grouping_has_all_the_room(self):
        slurm = {"SLURM_JOB_ID": "81"}
        owner = self.program(OUTSIDER, env=slurm).do(f"make('a', {MIB}); put('a', {MIB})")
        holder = self.outsider(env=slurm).do(f"hoard('b', {8 * MIB})")
        (SHM / "c").write_bytes(bytes(2 * MIB))
        self.cli("sweep")
        tops = {}
        for key in ("job", "user", "name", "process"):
            usage = self.query("du", "--by", key)
            self.assertEqual(sum(row["allocated"] for row in usage["groups"]), usage["used"])
            tops[key] = [(row["name"], row["allocated"] // MIB) for row in usage["groups"]]
            self.assertIn(tops[key][0][0], self.cli("du", "--by", key).stdout)
        self.assertEqual(tops["job"][:2], [("Slurm 81", 9), ("unknown", 2)])
        self.assertEqual(tops["name"][:3], [("b", 8), ("c", 2), ("a", 1)])
        self.assertEqual(
            tops["process"][:3], [(str(holder.pid), 8), ("unknown", 2), (str(owner.pid), 1)]
        )

    @in_namespaces("64m")
    def test_all_adds_system_v_and_memfds(self):
        holder = self.outsider().do(f"os.posix_fallocate(os.memfd_create('m'), 0, {3 * MIB})")
        holder.do(f"address = c.shmat(c.shmget(7, {8 * MIB}, 0o1600), None, 0)")
        holder.do(f"ctypes.memset(address, 1, {2 * MIB})")
        self.assertEqual(self.query("du")["other_memory"], [])
        found = {volume["type"]: volume for volume in self.query("du", "--all")["other_memory"]}
        (segment,), (memfd,) = found["sysv"]["entries"], found["memfd"]["holders"]
        self.assertEqual(
            [segment[key] for key in ("name", "pid", "allocated")],
            ["0x00000007", holder.pid, 2 * MIB],
        )
        self.assertEqual((memfd["pid"], memfd["allocated"]), (holder.pid, 3 * MIB))

    @in_namespaces("64m")
    def test_all_adds_each_containers_own_dev_shm_and_follows_no_link_there(self):
        mount = ["sh", "-c", 'mount -t tmpfs -o size=32m tmpfs /dev/shm && exec "$@"', "sh"]
        self.outsider(prefix=[*NEW_CONTAINER, *mount]).do(
            f"put('named', {MIB}); hoard('x', {5 * MIB})"
        ).do(f"os.symlink({str(self.dir)!r}, '/dev/shm/link')")
        (self.dir / "secret").write_bytes(bytes(MIB))
        (theirs,) = [
            one for one in self.query("du", "--all")["other_memory"] if one["type"] == "container"
        ]
        self.assertEqual((theirs["size"], theirs["allocated"]), (32 * MIB, 6 * MIB))
        self.assertEqual(theirs["holders"][0]["allocated"], 5 * MIB)

    @in_namespaces("64m")
    def test_a_stopped_tracker_does_not_keep_it_from_answering(self):
        self.holder()
        self.signal([self.tracker()], signal.SIGSTOP)
        self.addCleanup(self.kill_trackers)
        self.assertRegex(
            self.cli("du").stdout, f"(?s){self.name()} .*shows as untracked: .*SIGCONT"
        )

    @in_namespaces("64m")
    def test_metrics_name_the_holders_program_as_text_and_not_its_arguments(self):
        holder = self.outsider().do(f"hoard('x', {8 * MIB}); c.prctl(15, b'a\"b\\\\c\\nd')")
        lines = [
            line
            for line in self.cli("metrics").stdout.splitlines()
            if line.startswith("shmwarden_holder")
        ]
        labels = rf'pid="{holder.pid}",program="a\"b\\c\\nd",uid="{os.geteuid()}"'
        self.assertEqual(lines, [f"shmwarden_holder_bytes{{{labels}}} {8 * MIB}"])


@needs_root
class AmongUsers(UsersCase):
    @in_namespaces("64m")
    def test_what_is_only_mapped_is_exact_for_root_and_estimated_for_its_user(self):
        self.begin()
        holder = self.outsider(ALICE).do(f"map_and_close(hoard('x', {40 * MIB}))")
        for uid in (0, ALICE):
            (row,) = self.answer(uid, "du")["holders"]
            self.assertEqual((row["pid"], row["allocated"]), (holder.pid, 40 * MIB))
            self.assertEqual("estimated" in row, uid != 0)
        self.assertIn("~40.0 MiB", self.ask(ALICE, "du").stdout)

    @in_namespaces("64m")
    def test_a_user_is_told_what_they_cannot_see_and_how_to(self):
        self.begin()
        holder = self.outsider(ALICE).do(f"hoard('x', {40 * MIB})")
        said = self.ask(BOB, "du").stdout
        self.assertRegex(said, r"(?s)40.0 MiB is not seen.*Next: sudo shmwarden du")
        self.assertFalse(re.search(rf"\b{holder.pid}\b +1", said))

    @in_namespaces("64m")
    def test_files_in_a_shared_directory_are_their_own_users(self):
        self.begin()
        self.outsider(ALICE).do("os.mkdir('/dev/shm/ray'); os.chmod('/dev/shm/ray', 0o777)")
        self.outsider(BOB).do(f"put('ray/spill', {9 * MIB})")
        top = self.answer(0, "du", "--by", "user")["groups"][0]
        self.assertEqual((top["uid"], top["allocated"]), (BOB, 9 * MIB))

    @in_namespaces("64m")
    def test_all_adds_hugetlbfs(self):
        self.begin()
        (self.dir / "huge").mkdir()
        mounted = self.command("mount", "-t", "hugetlbfs", "none", self.dir / "huge", check=False)
        if mounted.returncode == 0:
            self.addCleanup(self.command, "umount", self.dir / "huge")
            (self.dir / "huge/pool").touch()
            os.truncate(self.dir / "huge/pool", 1 << 30)
        volumes = [
            one
            for one in self.answer(0, "du", "--all")["other_memory"]
            if self.dir.name in one["title"]
        ]
        found = [(row["name"], row["bytes"]) for one in volumes for row in one["entries"]]
        self.assertEqual(found, [("pool", 1 << 30)] if mounted.returncode == 0 else [])
