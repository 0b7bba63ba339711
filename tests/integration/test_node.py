"""`shmwarden node` as a witness: what it records, and whom it tells."""

import os
import shutil
import time

from tests.support import BIN, SHM, SHMWARDEN, Case, in_namespaces, needs_root, until
from tests.support.hangs import hang_looks_at
from tests.support.node import NodeCase, needs_fanotify
from tests.support.users import ALICE, BOB

NODE = SHM / ".shmwarden-node"


class Refusals(Case):
    def test_bad_flags_are_refused_before_anything_starts(self):
        for flags, hint in [
            (["--reclaim", "*"], "needs --cgroup"),
            (["--reclaim", "a/*", "--cgroup", "job_*"], "only the top of /dev/shm"),
            (["--reclaim", "{a,b}", "--cgroup", "job_*"], "once for each choice"),
            (["--reclaim", "*", "--cgroup", "/"], "never ends"),
        ]:
            done = self.cli("node", *flags, check=False)
            self.assertEqual(done.returncode, 2)
            self.assertIn(hint, done.stderr)

    @in_namespaces()
    def test_without_fanotify_or_the_right_to_it_it_says_so_and_exits(self):
        for prefix, hint in [
            ([BIN / "deny", "fanotify"], "Linux 5.17"),
            (["unshare", "--map-root-user"], "CAP_SYS_ADMIN|Linux 5.17"),
            (["unshare", "--map-user=7"], "needs root"),
        ]:
            done = self.command(*prefix, SHMWARDEN, "node", check=False)
            self.assertEqual(done.returncode, 1)
            self.assertRegex(done.stderr, hint)
        self.assertEqual(os.listdir(SHM), [])


@needs_root
@needs_fanotify
class Witness(NodeCase):
    def maker(self, name, uid=0):
        return (self.answer(uid, "why", name)["maker"] or {}).get("pid")

    def metric(self, name):
        return next(
            one["value"]
            for one in self.answer(0, "metrics", "--all-users")
            if one["name"] == f"shmwarden_{name}"
        )

    @in_namespaces()
    def test_root_and_the_objects_user_learn_its_maker_and_nobody_else(self):
        self.begin()
        (SHM / "earlier").touch()
        self.start_node()
        alice = self.outsider(ALICE, env={"SLURM_JOB_ID": "81", "RANK": "2"})
        alice.do("put('draft'); os.rename('/dev/shm/draft', b'/dev/shm/a\\xff')")
        alice.do("c.sem_open(b'/s', os.O_CREAT, 0o600, 0)")
        for name in ("a\udcff", "sem.s"):
            until(lambda name=name: self.maker(name), "the node to hear of it")
        alice.kill()
        self.assertEqual(
            [self.maker("a\udcff", uid) for uid in (0, ALICE, BOB)], [alice.pid] * 2 + [None]
        )
        self.assertRegex(
            self.ask(ALICE, "why", "sem.s").stdout,
            r"(?s)\(python3 .*which has ended.*Slurm job 81, rank 2",
        )
        for uid, makers in [(0, {alice.pid, None}), (ALICE, {alice.pid, None}), (BOB, {None})]:
            self.assertEqual(
                {row.get("pid") for row in self.answer(uid, "du")["untracked_entries"]}, makers
            )
        self.assertIsNone(self.maker("earlier"))

    @in_namespaces()
    def test_a_link_or_a_move_does_not_make_its_process_the_maker(self):
        self.begin()
        self.outsider(ALICE).do("put('old'); os.mkdir('/dev/shm/d'); put('d/inner')")
        self.start_node()
        until(
            lambda: time.time() - (SHM / "old").stat().st_mtime > 0.05,
            "the clocks to tell it apart",
        )
        alice = self.outsider(ALICE).do("os.chdir('/dev/shm')")
        alice.do("os.link('old', 'link'); os.rename('d/inner', 'moved'); put('new')")
        self.assertEqual(until(lambda: self.maker("new")), alice.pid)
        self.assertEqual([self.maker(name) for name in ("old", "link", "moved")], [None] * 3)

    @in_namespaces()
    def test_makers_outlast_a_restart_a_kill_and_a_wipe_of_its_directory(self):
        self.begin()
        node = self.start_node()
        self.assertIn("another `shmwarden node`", self.ask(0, "node", check=False).stderr)
        alice = self.outsider(ALICE).do("put('a'); put('b')")
        until(lambda: self.maker("b"))
        NODE.rename(SHM / "wiped")  # In one step, since the node would refill it meanwhile.
        shutil.rmtree(SHM / "wiped")
        until((NODE / "makers").exists, "the records to be written again")
        node.kill()
        alice.do("os.unlink('/dev/shm/b'); put('b')")
        node = self.start_node()
        self.assertEqual([self.maker(name, ALICE) for name in "ab"], [alice.pid, None])
        until(lambda: alice.do("put('c')") and self.maker("c"))
        node.terminate()
        self.assertEqual(node.wait(), 0)
        self.assertIsNone(self.answer(0, "status")["node"])
        self.start_node()
        self.assertEqual(self.maker("c"), alice.pid)

    @in_namespaces()
    def test_after_lost_events_it_rescans_and_names_no_wrong_maker(self):
        self.begin()
        node = self.start_node()
        first, second = (self.outsider(ALICE).do(f"put({name!r})") for name in "ab")
        until(lambda: self.maker("b"))
        self.pause(node)
        with open("/proc/sys/fs/fanotify/max_queued_events") as limit:
            count = int(limit.read()) + 10
        first.do(f"for n in range({count}): open(f'/dev/shm/n{{n}}', 'w').close()")
        first.do("os.unlink('/dev/shm/b'); put('b')")
        self.resume(node)
        until(lambda: self.metric("node_rescans_total"), "a rescan")
        self.assertEqual(
            [self.maker(name) for name in ("a", "b", f"n{count - 1}")], [first.pid, None, None]
        )
        self.assertEqual(self.metric("node_objects"), len(os.listdir(SHM)))
        self.assertEqual(until(lambda: second.do("put('c')") and self.maker("c")), second.pid)

    @in_namespaces("8m")
    def test_it_starts_and_records_on_a_full_dev_shm(self):
        self.begin()
        self.command("sh", "-c", "cat /dev/zero >/dev/shm/filler", check=False)
        self.start_node()
        alice = self.outsider(ALICE).do("open('/dev/shm/a', 'w').close()")
        self.assertEqual(until(lambda: self.maker("a", ALICE)), alice.pid)

    @in_namespaces()
    def test_a_user_can_neither_take_its_place_nor_keep_it_from_others(self):
        self.begin()
        bob = self.outsider(BOB).do(f"os.mkdir({str(NODE)!r}); import socket")
        bob.do(f"fake = socket.socket(socket.AF_UNIX); fake.bind('{NODE}/socket'); fake.listen()")
        self.assertIsNone(self.answer(ALICE, "status")["node"])
        node = self.start_node()
        (real,) = SHM.glob(".shmwarden-node.*/socket")
        bob.do(f"""
            held = [socket.socket(socket.AF_UNIX) for _ in range(500)]
            for number, one in enumerate(held):
                one.connect({str(real)!r})
                try: one.send([b"", b"[" * 9000, b'{{"about":"all"}}\\n', b"\\xff\\n"][number % 4])
                except OSError: pass
        """)
        alice = self.outsider(ALICE).do("put('a')")
        self.assertEqual(until(lambda: self.maker("a", ALICE)), alice.pid)
        bob.do(f"import shutil; shutil.rmtree({str(NODE)!r})")
        self.assertEqual(until(lambda: self.maker("a", ALICE)), alice.pid)
        self.assertIsNone(node.poll())

    @in_namespaces()
    def test_a_maker_that_hangs_in_the_kernel_does_not_blind_it_to_other_users(self):
        self.begin()
        self.start_node()
        alice, bob = self.outsider(ALICE).do("pass"), self.outsider(BOB).do("pass")
        hang_looks_at(self, alice.pid)
        alice.do("put('hers')")
        until(lambda: "does not answer" in (self.dir / "node.log").read_text(), "a new reader")
        bob.do("put('his')")
        self.assertEqual(until(lambda: self.maker("his", BOB)), bob.pid)
