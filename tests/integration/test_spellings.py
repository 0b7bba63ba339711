"""One object has one record, however it is named."""

import contextlib
import fcntl
import os
import signal
import sqlite3
import subprocess
from pathlib import Path

from tests.support import SHM, SHMWARDEN, Case, in_namespaces


class Spellings(Case):
    def end(self, owner):
        owner.kill()
        owner.wait()
        self.cli("sweep")

    def assert_one_owner(self, first, second, exists):
        owner, rival = self.background("cat"), self.background("cat")
        self.cli("track", *first, "--pid", owner.pid)
        refused = self.cli("track", *second, "--pid", rival.pid, check=False)
        self.assertIn(f"is owned by process {owner.pid}", refused.stderr)
        self.assertEqual([row["kind"] for row in self.query("ls")], [first[0]])
        self.assertEqual(self.query("why", second[1])["resource"]["owner"]["pid"], owner.pid)
        self.end(rival)
        self.assertTrue(exists())
        self.end(owner)
        self.assertFalse(exists())

    def assert_one_file(self, path, *spellings):
        for first in spellings:
            for second in set(spellings) - {first}:
                with self.subTest(first=first, second=second):
                    path.write_text("x")
                    self.assert_one_owner(first, second, path.exists)

    def test_a_segment_is_also_a_file(self):
        path = SHM / self.name()
        self.assert_one_file(path, ("shm", self.name()), ("file", path))

    def test_a_semaphore_is_also_a_file_and_a_segment(self):
        path = SHM / f"sem.{self.name()}"
        self.assert_one_file(path, ("sem", self.name()), ("shm", path.name), ("file", path))

    @in_namespaces()
    def test_a_second_mount_leads_to_the_same_object(self):
        (self.dir / "alias").mkdir()
        self.command("mount", "--bind", SHM, "alias")
        self.addCleanup(subprocess.run, ["umount", self.dir / "alias"])
        self.assert_one_file(SHM / "a", ("shm", "/a"), ("file", self.dir / "alias/a"))
        self.assert_one_file(SHM / "sem.a", ("sem", "/a"), ("file", self.dir / "alias/sem.a"))
        (SHM / "d").mkdir()
        self.assert_one_owner(("dir", SHM / "d"), ("dir", self.dir / "alias/d"), (SHM / "d").exists)

    @in_namespaces()
    def test_a_system_v_object_has_a_key_and_an_id(self):
        for kind, flag in [("shm", "-M"), ("sem", "-S")]:
            table = Path("/proc/sysvipc", kind)

            def rows(table=table):
                return table.read_text().splitlines()[1:]

            for order in (1, -1):
                self.command("ipcmk", flag, 8)
                key, number = rows()[0].split()[:2]
                spellings = [
                    (f"sysv-{kind}", hex(int(key) % 2**32)),
                    (f"sysv-{kind}", f"id:{number}"),
                ]
                self.assert_one_owner(*spellings[::order], rows)

    def test_two_hard_links_are_two_objects(self):
        first, second = self.dir / "one/a", self.dir / "other/a"
        first.parent.mkdir(), second.parent.mkdir()
        first.touch(), os.link(first, second)
        owners = [self.background("cat") for _ in range(2)]
        for path, owner in zip([first, second], owners):
            self.cli("track", "file", path, "--pid", owner.pid)
        self.end(owners[1])
        self.assertEqual((first.exists(), second.exists()), (True, False))

    def test_what_native_recorded_can_be_kept_by_its_path(self):
        path = str(SHM / self.name())
        program = self.program("import shmwarden", run=["--native"])
        program.do(f"open({path!r}, 'w').close()")
        self.assertEqual(self.listed(self.name())["kind"], "shm")
        program.do(f"shmwarden.keep('file', {path!r})").finish()
        self.assert_stays(self.name())

    def test_under_native_a_script_can_track_what_a_command_of_its_own_has_made(self):
        path = SHM / self.name()
        script = f"""touch {path}; sleep 1000 >/dev/null & echo $!; read _
            {SHMWARDEN} track file {path} --pid $!; echo $?; read _"""
        shell = self.background(SHMWARDEN, "run", "--native", "--", "sh", "-c", script)
        owner = int(shell.stdout.readline())
        outsider = self.background("cat")
        refused = self.cli("track", "file", path, "--pid", outsider.pid, check=False)
        self.assertIn("is owned by the job", refused.stderr)
        print(file=shell.stdin, flush=True)
        self.assertEqual(shell.stdout.readline(), "0\n")
        self.assert_stays(self.name())
        self.signal([owner], signal.SIGKILL)
        self.assert_goes(self.name())

    def test_a_segment_that_is_adopted_as_a_file_is_spared_while_it_is_locked(self):
        path = SHM / self.segment()
        first = self.background("cat")
        self.cli("track", "shm", self.name(), "--pid", first.pid)
        heir = self.program("import shmwarden").do(f"shmwarden.adopt('file', {str(path)!r})")
        with path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            heir.kill()
            self.assert_stays(self.name())
        self.assert_goes(self.name())

    def test_it_is_removed_by_the_name_that_its_owner_gave_last(self):
        owner, before, after = self.background("cat"), self.dir / "before", self.dir / "after"
        before.mkdir(), (before / "a").touch()
        self.cli("track", "file", before / "a", "--pid", owner.pid)
        before.rename(after), before.symlink_to(after)
        self.cli("track", "file", after / "a", "--pid", owner.pid)
        self.end(owner)
        self.assertFalse((after / "a").exists())

    def test_rows_that_were_stored_under_two_spellings_merge_and_spare_the_object(self):
        first, second = self.background("cat"), self.background("cat")
        self.cli("track", "shm", self.segment(), "--pid", first.pid)
        self.cli("track", "file", SHM / self.segment("b"), "--pid", second.pid)
        database = self.scope() / "state.db"
        self.cli("stop")
        with contextlib.closing(sqlite3.connect(database)) as connection, connection:
            connection.execute(
                "UPDATE resources SET name = ?,"
                " identity = (SELECT identity FROM resources WHERE kind = 'shm')"
                " WHERE kind = 'file'",
                [bytes(SHM / self.name())],
            )
        self.end(second)
        self.assertEqual(len(self.query("ls")), 1)
        self.assert_stays(self.name())
        first.kill()
        self.assert_goes(self.name())
