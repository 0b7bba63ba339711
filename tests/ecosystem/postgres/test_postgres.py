"""Debian's PostgreSQL, which makes a System V segment and POSIX ones, under `run --native`."""

import contextlib
import os
import signal
from pathlib import Path

from tests.ecosystem.servers import AS_NOBODY, LIKE_NOBODY, NOBODY, ServerCase, objects
from tests.support import in_namespaces, is_running, until

NATIVE = ["shmwarden", "run", "--native", "--"]
PARALLEL = """
set parallel_setup_cost = 0; set parallel_tuple_cost = 0; set min_parallel_table_scan_size = 0;
"""
JOIN = "select count(*) from numbers a join numbers b using (n)"


def segments():
    rows = Path("/proc/sysvipc/shm").read_text().splitlines()[1:]
    return objects() | {f"sysv:{row.split()[1]}" for row in rows}


def processes():
    """The pid namespace is the test's own, so all of these are."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (entry / "comm").read_text() == "postgres\n" and is_running(entry.name):
                found.append(int(entry.name))
    return found


class PostgresTest(ServerCase):
    def make_cluster(self):
        self.isolate()
        newest = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self.env = {key: value for key, value in self.env.items() if not key.startswith("PG")}
        home = self.dir / "home"
        home.mkdir()
        self.env.update(PATH=f"{newest.parent}:{self.env['PATH']}", HOME=str(home))
        self.env.update(PGDATA=f"{home}/data", PGHOST=str(home), PGDATABASE="postgres")
        # PostgreSQL refuses to run as root.
        self.user = LIKE_NOBODY
        if Path("/proc/self/uid_map").read_text().split()[2] != "1":
            self.user = AS_NOBODY
            os.chown(home, NOBODY.pw_uid, NOBODY.pw_gid)
        self.command(*self.user, "initdb", "--no-sync", "--auth=trust")
        with (home / "data/postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = ''\nunix_socket_directories = '{home}'\n")
        self.addCleanup(self.kill_all)

    def foreground(self, launcher):
        self.postmaster = self.server("postgres.log", *self.user, *launcher, "postgres")
        self.await_server()

    def pg_ctl(self, launcher):
        self.postmaster = self.server("postgres.log", *self.user, *launcher, "pg_ctl", "start")
        self.assertEqual(self.postmaster.wait(60), 0, self.log())

    def await_server(self):
        until(lambda: self.command(*self.user, "pg_isready", check=False).returncode == 0, "it")

    def log(self):
        return (self.dir / "postgres.log").read_text()

    def sql(self, text):
        """Waits for the session's process, which removes a segment of its own as it exits."""
        done = self.command(*self.user, "psql", "-XAqt", "-cselect pg_backend_pid()", "-c", text)
        backend, _, answer = done.stdout.partition("\n")
        until(lambda: not is_running(backend), "the session to end")
        return answer.strip()

    def use(self):
        """Runs queries, one of them over dynamic segments, and returns the segments that last."""
        self.sql("create table if not exists numbers as select generate_series(1, 20000) n")
        self.assertRegex(self.sql(f"{PARALLEL} explain analyze {JOIN}"), "Workers Launched: [1-9]")
        self.assertEqual(self.sql(PARALLEL + JOIN), "20000")
        held = segments()
        self.assertEqual({name[:5] for name in held}, {"sysv:", "Postg"})
        return held

    def kill_all(self):
        """So that none sees another die, and cleans up."""
        while pids := processes():
            self.signal(pids, signal.SIGSTOP)
            self.signal(pids, signal.SIGKILL)
            until(lambda: not any(map(is_running, pids)), "SIGKILL")
        self.postmaster.wait()  # A zombie's pid in postmaster.pid would stop the next start.

    def check_reclaimed(self, start):
        self.make_cluster()
        for _ in range(2):
            start(NATIVE)
            held = self.use()
            self.command(*self.user, "shmwarden", "sweep")
            self.assertEqual(segments(), held)
            self.kill_all()
            until(lambda: not segments(), "the segments to go")
        start(NATIVE)
        self.assertEqual(self.sql("select count(*) from numbers"), "20000")
        self.command(*self.user, "pg_ctl", "stop")
        self.assertEqual(segments(), set())
        self.assertNotRegex(self.log(), "shmwarden:|WARNING|ERROR|could not")

    def check_leaks(self, start):
        self.make_cluster()
        start([])
        held = self.use()
        self.kill_all()
        self.command(*self.user, "shmwarden", "sweep")
        self.assertEqual(segments(), held)
        print("[leaked", *sorted(held), end="] ", flush=True)

    @in_namespaces()
    def test_postgres_leaves_nothing_and_restarts(self):
        self.check_reclaimed(self.foreground)

    @in_namespaces()
    def test_pg_ctl_leaves_nothing_and_restarts(self):
        self.check_reclaimed(self.pg_ctl)

    @in_namespaces()
    def test_postgres_leaks_without_shmwarden(self):
        self.check_leaks(self.foreground)

    @in_namespaces()
    def test_pg_ctl_leaks_without_shmwarden(self):
        self.check_leaks(self.pg_ctl)

    @in_namespaces()
    def test_a_surviving_child_keeps_the_segment_that_bars_a_second_server(self):
        self.make_cluster()
        self.foreground(NATIVE)
        held = self.use()
        child = int(self.sql("select pid from pg_stat_activity where backend_type = 'walwriter'"))
        os.kill(child, signal.SIGSTOP)
        self.postmaster.kill()
        self.postmaster.wait()
        until(lambda: processes() == [child], "the other children to exit")

        second = self.command(*self.user, *NATIVE, "postgres", check=False)
        self.assertIn("is still in use", second.stderr)
        self.assertEqual(segments(), held)
        self.kill_all()
        until(lambda: not segments(), "the segments to go")

    @in_namespaces()
    def test_the_segments_made_anew_after_a_childs_crash_are_tracked(self):
        self.make_cluster()
        self.foreground(NATIVE)
        before = self.use()
        child = int(self.sql("select pid from pg_stat_activity where backend_type = 'walwriter'"))
        os.kill(child, signal.SIGKILL)
        until(lambda: "reinitializing" in self.log(), "the server to notice")
        self.await_server()
        self.assertNotEqual(self.use(), before)
        self.kill_all()
        until(lambda: not segments(), "the segments to go")
