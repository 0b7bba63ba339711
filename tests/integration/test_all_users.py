"""Root's commands for all users, and what a user can and cannot do to them."""

import os
import re
import signal
import stat
from pathlib import Path

from tests.support import SHM, in_namespaces, keep, needs_root, until
from tests.support.hangs import hang_looks_at, mount_dead_file_system, needs_fuse
from tests.support.seen import names, system_v_objects
from tests.support.users import ALICE, BOB, MIB, SYSTEM_PYTHON, UsersCase, as_user

CLEAN = ("clean", "--all-users", "--older-than", "0", "-y")
QUERIES = [("du",), ("ls", "--all-users"), ("metrics", "--all-users"), ("why", "bobs")]
# It answers at the user's own socket, with `rows` on each page of a list.
FALSE_TRACKER = """
import socket, threading
def answer(connection, rows, next_page):
    for line in connection.makefile():
        is_list = json.loads(line)["op"] == "list"
        more = {"resources": rows, "next": next_page} if is_list else {"version": "9.0.0"}
        connection.sendall(json.dumps({"id": 1, "ok": True, **more}).encode() + b"\\n")
def pose(path, rows, next_page=None):
    listener = socket.socket(socket.AF_UNIX); listener.bind(path); listener.listen()
    def serve():
        while True:
            threading.Thread(target=answer, args=[listener.accept()[0], rows, next_page]).start()
    threading.Thread(target=serve).start()
"""


@needs_root
class ForEveryUser(UsersCase):
    @in_namespaces()
    def test_root_sees_each_users_records_and_no_user_sees_anothers(self):
        self.begin()
        alice, bob = self.wrapped(ALICE).do("make('alices')"), self.wrapped(BOB).do("make('bobs')")
        rows = [(row["uid"], row["owner"]["pid"]) for row in self.answer(0, "ls", "--all-users")]
        self.assertEqual(rows, [(ALICE, alice.pid), (BOB, bob.pid)])
        self.assertEqual(self.answer(0, "ls"), [])
        self.assertEqual({job["uid"] for job in self.answer(0, "du")["jobs"]}, {ALICE, BOB})
        self.assertIn(f"when process {bob.pid} ends", self.ask(0, "why", "bobs").stdout)
        self.assertIn(
            f'resources{{kind="shm",state="owned",uid="{BOB}"}} 1',
            self.ask(0, "metrics", "--all-users").stdout,
        )

        said = self.ask(ALICE, "why", "bobs").stdout
        self.assertIn("cannot tell", said)
        self.assertNotIn(f"process {bob.pid}", said)
        self.assertEqual([job["uid"] for job in self.answer(ALICE, "du")["jobs"]], [ALICE])
        for command in ("ls", "clean", "sweep", "metrics"):
            self.assertIn("only root", self.ask(ALICE, command, "--all-users", check=False).stderr)
        bob.kill()
        self.assert_goes("bobs")
        self.assertIn(f"its owner, process {bob.pid}, ended", self.ask(0, "why", "bobs").stdout)

    @in_namespaces()
    def test_what_is_reclaimed_while_root_asks_is_not_called_untracked(self):
        self.begin()
        bob = self.wrapped(BOB).do("make('bobs')")
        self.ask(BOB, "sweep")
        tracker = self.answer(BOB, "status")["pid"]
        self.signal([tracker], signal.SIGSTOP)
        why = self.background(self.installed, "why", "bobs")
        children = Path(f"/proc/{why.pid}/task/{why.pid}/children")
        until(children.read_text, "root to have seen it, and to ask its user")
        self.signal([why.pid], signal.SIGSTOP)
        bob.kill()
        self.signal([tracker], signal.SIGCONT)
        self.assert_goes("bobs")
        self.signal([why.pid], signal.SIGCONT)
        self.assertNotIn("untracked", why.communicate()[0])
        self.assertEqual(why.returncode, 0)

    @in_namespaces()
    def test_clean_works_as_each_user_and_spares_what_they_own_use_or_keep(self):
        self.begin()
        self.outsider(ALICE).do("put('psm_stale'); c.shmget(7, 4096, 0o1600); put('thesis')").kill()
        self.outsider(BOB).do("fill('psm_open')")
        self.wrapped(BOB).do("make('psm_owned')")
        self.wrapped(BOB).do("make('psm_kept')").do(keep("psm_kept")).finish()
        self.assertIn("other users' (add --all-users): 6", self.ask(0, "clean").stdout)
        self.assertEqual({row["uid"] for row in self.answer(0, *CLEAN)}, {ALICE})
        self.assertEqual(
            (names(), system_v_objects()), (["psm_kept", "psm_open", "psm_owned", "thesis"], [])
        )
        until(lambda: not self.trackers_of(ALICE), "her tracker and its supervisor to end")
        self.assertEqual([row["cause"] for row in self.answer(ALICE, "history")], ["cleaned"] * 2)
        self.assertEqual(self.answer(0, "history"), [])

    @in_namespaces()
    def test_clean_for_all_spares_what_root_has_kept_too(self):
        self.begin()
        (SHM / "roots").mkdir()
        self.ask(0, "keep", "roots/")
        self.assertIn("Spared as kept", self.ask(0, *CLEAN, "*").stdout)
        self.assertEqual(names(), ["roots"])

    def check_keeps_through_renames_and_saves(self, env):
        def keep_them(*words):
            self.ask(ALICE, "keep", *words, env=env, cwd=SHM)

        alice = self.outsider(ALICE, env=env).do("os.chdir('/dev/shm'); os.mkdir('tree')")
        alice.do("for name in 'draft saved remade filed db db-wal tree/a psm_x'.split(): put(name)")
        keep_them("draft", "saved", "remade", "filed", "db", "tree/a", "psm_x")
        alice.do("""
            os.rename("draft", "final"); os.rename("tree", "set"); os.unlink("remade")
            os.mkdir("box"); os.rename("filed", "box/filed")
            for name in ("saved", "psm_x"): put("new"); os.rename("new", name)
        """)
        self.ask(ALICE, "ls", env=env)
        self.ask(0, *CLEAN, "*")
        alice.do("put('remade'); put('scratch')")
        self.assertIn("Spared as kept", self.ask(0, *CLEAN, "*").stdout)
        self.assertEqual(
            names(), ["box", "db", "db-wal", "final", "psm_x", "remade", "saved", "set"]
        )
        self.ask(ALICE, "clean", "--older-than", "0", "-y", "*", env=env)
        self.assertEqual(names(), [])

    @in_namespaces()
    def test_a_keep_holds_for_each_hard_link_and_through_another_name_for_shm(self):
        self.begin()
        (self.dir / "fast").symlink_to(SHM)
        alice = self.outsider(ALICE).do("os.chdir('/dev/shm'); os.mkdir('box')")
        alice.do("put('a'); put('step'); put('scratch'); os.symlink('a', 'latest')")
        self.ask(ALICE, "keep", "a", "latest")
        alice.do(f"""
            for name in ("best", "last", "box/a"): os.link("a", name)
            os.unlink("a"); os.unlink("latest"); os.symlink("{self.dir}/fast/step", "latest")
        """)
        self.ask(0, *CLEAN, "*")
        self.assertEqual(names(), ["best", "box", "last", "latest", "step"])

    @in_namespaces()
    def test_roots_glob_takes_what_a_run_has_renamed_unless_it_may_be_kept(self):
        self.begin()
        alice = self.wrapped(ALICE).do("os.chdir('/dev/shm'); put('kept')")
        self.ask(ALICE, "keep", "kept")
        alice.do("""
            os.mkdir("box")
            for name in ("saved", "box/saved", "kept"): put("draft"); os.rename("draft", name)
            os.rename("kept", "best")
        """).finish()
        until(lambda: {row["state"] for row in self.answer(ALICE, "ls")} == {"left"})
        self.ask(0, *CLEAN, "*")
        self.assertEqual(names(), ["best"])

    @in_namespaces()
    def test_a_keep_outlasts_a_rename_and_a_new_save(self):
        self.begin()
        self.check_keeps_through_renames_and_saves({})

    @in_namespaces()
    def test_the_same_under_a_state_directory_of_the_users_own_choice(self):
        self.begin()
        (self.dir / "home").mkdir()
        os.chown(self.dir / "home", ALICE, ALICE)
        self.check_keeps_through_renames_and_saves({"SHMWARDEN_DIR": str(self.dir / "home/state")})

    @in_namespaces()
    def test_a_state_directory_of_the_users_own_choice_is_found_and_heeded(self):
        self.begin()
        (self.dir / "home").mkdir()
        os.chown(self.dir / "home", ALICE, ALICE)
        owner = self.wrapped(ALICE, env={"SHMWARDEN_DIR": "home/state"}).do("make('psm_queued')")
        goes = f"when process {owner.pid} ends"
        until(lambda: goes in self.ask(0, "why", "psm_queued").stdout, "her tracker to answer")
        self.ask(0, *CLEAN)
        for number in (signal.SIGSTOP, signal.SIGKILL):
            self.signal(self.trackers_of(ALICE), number)
        self.assertIn("cannot be told", self.ask(0, *CLEAN, check=False).stderr)
        self.assertEqual(names(), ["psm_queued"])

    @in_namespaces()
    def test_sweep_reclaims_for_a_killed_tracker_even_from_a_closed_directory(self):
        self.begin()
        owner = self.wrapped(ALICE).do("make('a')")
        self.ask(ALICE, "sweep")
        self.kill_trackers(owner.pid, *self.trackers_of(ALICE))
        self.dir.chmod(0o700)
        self.ask(0, "sweep", "--all-users")
        self.assertEqual(names(), [])


@needs_root
class AgainstAUser(UsersCase):
    def pose_as_tracker(self, rows, next_page=None):
        self.ask(ALICE, "sweep")
        self.ask(ALICE, "stop")
        socket = self.scope_of(ALICE) / "socket"
        socket.unlink(missing_ok=True)
        poser = self.program(FALSE_TRACKER, run=None, prefix=as_user(ALICE), python=SYSTEM_PYTHON)
        poser.do(f"pose({str(socket)!r}, {rows!r}, {next_page})")

    def row(self, **fields):
        owner = {"pid": 1, "command": "\x1b[2Jforged", "alive": False}
        return {
            "kind": "shm",
            "owner": owner,
            "state": "left",
            "fate": "left",
            "job": "1-1",
            **fields,
        }

    @in_namespaces()
    def test_links_lead_root_nowhere(self):
        self.begin()
        secret = self.dir / "secret"
        (secret / "psm_inside").mkdir(parents=True)
        (secret / "psm_inside/data").write_bytes(bytes(MIB))
        secret.chmod(0o700)
        alice = self.outsider(ALICE).do("os.mkdir('/dev/shm/joblib_memmapping_folder_1')")
        for name in (
            "psm_link",
            "joblib_memmapping_folder_1/link",
            f".shmwarden-{ALICE}x",
            f".shmwarden-{BOB}",
        ):
            alice.do(f"os.symlink({str(secret)!r}, '/dev/shm/{name}')")
        alice.do("os.mkfifo('/dev/shm/psm_fifo')").kill()
        self.outsider(BOB).do("put('psm_bobs')").kill()
        said = (
            self.ask(0, "du").stdout
            + self.ask(0, "why", "psm_fifo").stdout
            + self.ask(0, *CLEAN).stdout
        )
        self.assertNotIn("psm_inside", said)
        self.assertEqual(names(), ["psm_fifo", "psm_link"])
        self.assertEqual([path.name for path in sorted(secret.rglob("*"))], ["psm_inside", "data"])
        self.assertEqual(stat.S_IMODE(secret.stat().st_mode), 0o700)

    @in_namespaces()
    def test_false_records_neither_blame_nor_remove_nor_reach_the_terminal(self):
        self.begin()
        bob = self.wrapped(BOB).do("make('bobs')")
        (self.dir / "roots").write_bytes(b"x")
        self.outsider(ALICE).do("put('hers')")
        self.pose_as_tracker(
            [
                self.row(name="/bobs"),
                self.row(name="/hers", state="\x1b[2J"),
                self.row(kind="file", name=str(self.dir / "roots")),
            ]
        )
        said = "".join(self.ask(0, *words).stdout for words in [*QUERIES, ("why", "hers")])
        self.assertIn("forged", said)
        self.assertNotIn("\x1b", said)
        self.assertEqual(self.answer(0, "why", "bobs")["resource"]["owner"]["pid"], bob.pid)
        self.assertEqual(
            sorted((job["uid"], job["objects"]) for job in self.answer(0, "du")["jobs"]),
            [(ALICE, 1), (BOB, 1)],
        )
        self.ask(0, *CLEAN, "*", check=False)
        self.assertTrue((SHM / "bobs").exists() and (self.dir / "roots").exists())

    @in_namespaces()
    def test_a_tracker_that_answers_without_end_is_cut_off(self):
        self.begin()
        self.outsider(ALICE).do("put('hers')")
        self.pose_as_tracker([self.row(name="/hers")] * 100, next_page=1)
        self.assertRegex(
            self.ask(0, "du").stdout, f"(?s)hers.*What uid {ALICE} has tracked shows as untracked"
        )

    @in_namespaces()
    def test_a_stopped_tracker_holds_up_nobody_else(self):
        self.begin()
        self.wrapped(ALICE).do("make('psm_alices')")
        self.outsider(BOB).do("put('psm_bobs')").kill()
        self.ask(ALICE, "sweep")
        self.signal(self.trackers_of(ALICE), signal.SIGSTOP)
        done = self.ask(0, *CLEAN, check=False)
        self.assertEqual((done.returncode, names()), (1, ["psm_alices"]))
        self.assertIn(f"nothing from uid {ALICE}: the tracker does not answer", done.stderr)
        self.assertIn('unanswered_users{uid="0"} 1', self.ask(0, "metrics", "--all-users").stdout)

    @in_namespaces()
    def test_a_tracker_that_root_starts_has_nothing_of_roots(self):
        self.begin()
        self.wrapped(ALICE).do("make('a')")
        self.ask(ALICE, "stop")
        with open(self.dir / "secret", "w") as secret:
            words = ["setpriv", "--groups=0,6", self.installed, "sweep", "--all-users"]
            self.command(*words, pass_fds=[secret.fileno()], env={"TOKEN": "secret"})
        trackers = self.trackers_of(ALICE)
        self.assertTrue(trackers)
        for pid in trackers:
            status = dict(re.findall(r"(\w+):\t?(.*)", Path(f"/proc/{pid}/status").read_text()))
            self.assertEqual(
                [status[key].split() for key in ("Uid", "Gid", "Groups")],
                [[str(ALICE)] * 4] * 2 + [[]],
            )
            self.assertEqual(int(status["CapPrm"], 16), 0)
            self.assertNotIn(
                "secret",
                self.command("sh", "-c", f"cat /proc/{pid}/environ; ls -l /proc/{pid}/fd").stdout,
            )

    @needs_fuse
    @in_namespaces()
    def test_a_dead_mount_does_not_hang_root(self):
        self.begin()
        alice = self.outsider(ALICE).do("os.mkdir('/dev/shm/tree'); put('psm_stale')")
        for point in (SHM / "psm_mount", SHM / "tree/mount"):
            mount_dead_file_system(self, point)
            alice.do(f"os.open({str(point)!r}, os.O_PATH)")
        self.assertEqual(self.answer(0, "du", "--all")["untracked"]["allocated"], 4096)
        self.assertTrue(self.answer(0, "why", "tree")["exists"])
        self.assertIn("a mount point", self.ask(0, "why", "psm_mount", check=False).stderr)
        self.ask(0, *CLEAN)
        self.assertEqual(
            sorted(name for name in os.listdir(SHM) if "." not in name), ["psm_mount", "tree"]
        )

    @in_namespaces()
    def test_a_process_that_hangs_each_look_at_it_does_not_hang_root(self):
        self.begin()
        bob = self.outsider(BOB).do(f"hoard('x', {8 * MIB}); fill('bobs')")
        alice = self.outsider(ALICE).do("fill('hers')")
        hang_looks_at(self, alice.pid)
        usage = self.answer(0, "du", "--all")
        self.assertEqual([row["pid"] for row in usage["holders"]], [bob.pid])
        self.assertIn(f"does not answer about process {alice.pid}", " ".join(usage["notes"]))
        self.assertIn(f"process {bob.pid}", self.ask(0, "why", "bobs").stdout)
        self.assertEqual(self.answer(0, "why", "hers")["users"], [])
        self.assertIn(f"nothing from uid {ALICE}", self.ask(0, *CLEAN, check=False).stderr)
