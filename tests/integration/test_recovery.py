"""Damage to the tracker's own state."""

import contextlib
import shutil
import signal
import sqlite3
from pathlib import Path

from tests.support import SHM, Case, in_namespaces, until

HEADER_BYTES = 1024


class Recovery(Case):
    def test_the_next_tracker_finishes_before_its_first_answer(self):
        bystander, program = self.holder("live"), self.holder("committed")
        self.listed(self.name("committed"))
        self.signal(self.trackers(), signal.SIGSTOP)
        program.do(f"make({self.name('journalled')!r})")
        self.kill_trackers(program.pid)
        self.assertEqual(self.query("status")["resources"], 1)
        self.assertEqual([path.name for path in SHM.glob(f"{self.tag}*")], [self.name("live")])
        bystander.kill()
        self.assert_goes(self.name("live"))

    @in_namespaces()
    def test_a_pid_that_was_reused_meanwhile_is_not_taken_for_the_owner(self):
        program = self.holder()
        self.listed(self.name())
        self.kill_trackers(program.pid)
        program.process.wait()
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(program.pid - 1))
        self.assertEqual(self.background("cat").pid, program.pid)
        self.cli("sweep")
        self.assertFalse((SHM / self.name()).exists())

    def test_a_deleted_state_directory_is_rebuilt_from_memory(self):
        self.holder("old").kill()
        program = self.holder()
        self.listed(self.name())
        tracker, database = self.tracker(), self.scope() / "state.db"
        shutil.rmtree(self.dir / "state")
        until(database.exists, "the new database")
        self.assertEqual(self.tracker(), tracker)
        self.kill_trackers(program.pid)
        self.assertEqual(len(self.query("history")), 2)

    def test_a_client_that_comes_just_after_the_deletion_finds_the_old_tracker(self):
        first, second = self.holder(), self.program().do("")
        tracker = self.tracker()
        shutil.rmtree(self.dir / "state")
        second.do(f"make({self.name('b')!r})")
        self.assertEqual(self.tracker(), tracker)
        first.do(f"resource_tracker.unregister({self.name()!r}, 'shared_memory')").kill()
        second.kill()
        self.assert_goes(self.name("b"))
        self.assert_stays(self.name())

    def test_a_corrupt_database_is_set_aside_once(self):
        self.holder("old").kill()
        scope = self.scope()
        self.kill_trackers()
        (scope / "state.db-wal").unlink()
        (scope / "state.db").write_bytes(b"rubbish " * 1000)
        for _ in range(2):
            self.holder().kill()
            self.assert_goes(self.name())
            self.cli("stop")
        self.assertEqual((scope / "state.db.corrupt").read_bytes(), b"rubbish " * 1000)
        self.assertEqual((scope / "tracker.log").read_text().count("is corrupt"), 1)

    def test_a_worker_stays_in_its_job_when_the_database_is_lost(self):
        program = self.program().do("pool = mp.get_context('fork').Pool(1)")
        program.do("consume(pool.apply(make))")
        scope = self.scope()
        self.kill_trackers()
        for path in scope.glob("state.db*"):
            path.unlink()
        program.do(f"pool.apply(make, [{self.name()!r}]); pool.terminate()")
        self.assert_stays(self.name())
        program.kill()
        self.assert_goes(self.name())

    def test_a_database_from_a_newer_release_is_refused_and_left_alone(self):
        self.cli("sweep")
        database = self.scope() / "state.db"
        self.cli("stop")
        with contextlib.closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA user_version=999")
        before = database.read_bytes()
        self.assertIn("newer release", self.cli("sweep", check=False).stderr)
        warnings = self.program().do("consume(make())").finish().splitlines()
        self.assertEqual(len(warnings), 1)
        self.assertIn("newer release", warnings[0])
        self.assertEqual(database.read_bytes(), before)

    def damaged_journal(self, damage):
        """Returns which of three segments the next tracker knows of. It must keep them."""
        program = self.program().do("consume(make())")
        (journal,) = (self.scope() / "journals").iterdir()
        self.signal(self.trackers(), signal.SIGSTOP)
        program.do(f"for letter in 'abc': make({self.name('')!r} + letter)")
        self.kill_trackers(program.pid)
        content = journal.read_bytes()
        journal.write_bytes(damage(content, content.index(self.name("b").encode(), HEADER_BYTES)))
        rows = self.query("ls")
        self.assertEqual(self.query("history"), [])
        self.assertLessEqual({row["doubt"] for row in rows}, {"record-lost"})
        return "".join(sorted(row["name"][-1] for row in rows))

    def test_a_torn_journal_is_used_as_far_as_it_is_whole(self):
        self.assertEqual(self.damaged_journal(lambda content, at: content[:at]), "a")

    def test_the_records_around_a_corrupt_one_are_used(self):
        spoil = lambda content, at: content[:at] + b"?" + content[at + 1 :]  # noqa: E731
        self.assertEqual(self.damaged_journal(spoil), "ac")

    def test_the_records_behind_a_corrupt_header_are_used(self):
        spoil = lambda content, _: b"\xff" * HEADER_BYTES + content[HEADER_BYTES:]  # noqa: E731
        self.assertEqual(self.damaged_journal(spoil), "abc")
