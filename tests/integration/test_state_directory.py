"""The state directory, when it is deleted, moved or taken by another user."""

import os
import shutil
import signal
import socket
from pathlib import Path

from tests.support import NOBODY, SHM, SHMWARDEN, Case, in_namespaces, needs_root, until

USUAL = SHM / ".shmwarden-0"
KEEP = "resource_tracker.unregister({!r}, 'shared_memory')".format


def give_to_a_stranger(*paths):
    for path in paths:
        os.chown(path, NOBODY, NOBODY, follow_symlinks=False)


@needs_root
class Strangers(Case):
    def use_the_default_directory(self):
        del self.env["SHMWARDEN_DIR"]

    @in_namespaces()
    def test_a_link_in_a_remade_directory_leads_the_tracker_nowhere(self):
        self.use_the_default_directory()
        private = self.dir / "private"
        private.mkdir()
        # The tracker would take the last for the journal of a dead process, and remove it at once.
        files = sorted([".profile", ".4000000-1-1-1", "4000000-1-1-1"])
        for name in files:
            (private / name).touch()
        program, scope, tracker = self.holder(), self.scope(), self.tracker()

        self.signal([tracker], signal.SIGSTOP)
        shutil.rmtree(USUAL)
        scope.mkdir(parents=True)
        for name in ("journals", "jobs"):
            (scope / name).symlink_to(private)
        give_to_a_stranger(USUAL, scope, *scope.iterdir())
        self.signal([tracker], signal.SIGCONT)

        until(lambda: list(SHM.glob(".shmwarden-0.*/*/state.db")), "the state to be written again")
        self.assertEqual(self.tracker(), tracker)
        program.kill()
        self.assert_goes(self.name())
        self.cli("stop")
        self.assertEqual(sorted(os.listdir(private)), files)
        self.assertEqual(sorted(os.listdir(scope)), ["jobs", "journals"])

    @in_namespaces()
    def test_when_its_name_is_taken_it_works_from_a_place_that_status_shows(self):
        self.use_the_default_directory()
        for number, take in enumerate([Path.mkdir, Path.touch, lambda path: path.symlink_to("/")]):
            path = Path(f"{USUAL}.fallback-{number}") if number else USUAL
            take(path), give_to_a_stranger(path)
        root = f"{USUAL}.fallback-3"
        self.assertIn(root, self.cli("status").stdout)

        program = self.holder().do("pool = mp.get_context('spawn').Pool(1)")
        program.do(f"pool.apply(make, [{self.name('b')!r}]); pool.terminate()")
        status = self.query("status")
        self.assertEqual(
            (Path(status["socket"]).parents[1], status["resources"] > 1), (Path(root), True)
        )
        self.assertIn(f"another user took '{USUAL}'", status["warnings"][0])
        self.assert_stays(self.name("b"))

        # The stranger's leaving does not part the programs from their records.
        USUAL.rmdir()
        self.kill_trackers(program.pid)
        self.assertEqual(program.stderr, "")
        self.cli("sweep")
        self.assertEqual(list(SHM.glob("[!.]*")), [])
        self.assertFalse(USUAL.exists())

    @in_namespaces()
    def test_it_moves_back_when_an_older_release_makes_the_usual_directory(self):
        self.use_the_default_directory()
        USUAL.mkdir(), give_to_a_stranger(USUAL)
        program, fallback, tracker = self.holder(), self.scope(), self.tracker()
        os.chown(USUAL, 0, 0)
        self.assertEqual(self.cli("sweep").stderr, "")
        self.assertEqual((self.scope().parent, self.tracker()), (USUAL, tracker))
        self.assertEqual(list(fallback.glob("state.db*")), [])
        program.kill()
        self.assert_goes(self.name())

    def test_a_chosen_directory_in_a_shared_place_has_a_fallback_too(self):
        self.dir.chmod(0o1777)
        (self.dir / "state").mkdir(), give_to_a_stranger(self.dir / "state")
        self.assertEqual(self.holder().finish(), "")
        self.assert_goes(self.name())
        self.assertEqual(self.scope().parent.name, "state.fallback-1")

    def test_pick_uses_the_fallback_if_the_chosen_directory_is_closed_to_it(self):
        self.dir.chmod(0o1777)
        (self.dir / "state").mkdir(0o700), give_to_a_stranger(self.dir / "state")
        powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        pick = [SHMWARDEN, "pick", "--among", "7", "--env", "X", "ls", "state.fallback-1"]
        self.assertIn("pick-7.0", self.command(*powerless, *pick).stdout)

    @in_namespaces()
    def test_a_program_that_changes_its_user_does_not_take_its_old_directory_for_a_strangers(self):
        self.use_the_default_directory()
        program = self.holder().do(f"os.seteuid({NOBODY}); began = time.monotonic()")
        # Long enough for it to check up on its tracker, which it does once a second.
        program.do("while time.monotonic() < began + 1.2: consume(make())")
        program.do(KEEP(self.name())).kill()
        self.assert_stays(self.name())
        self.assertEqual(set(SHM.glob(".*")) - {SHM / f".shmwarden-{NOBODY}"}, {USUAL})

    def test_a_client_does_not_talk_to_another_users_socket(self):
        self.cli("sweep")
        path = self.scope() / "socket"
        self.cli("stop")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            os.seteuid(NOBODY)
            try:
                listener.listen()
            finally:
                os.seteuid(0)
            self.assertIn(f"uid {NOBODY} answers", self.cli("ls", check=False).stderr)
            self.assertIn(f"uid {NOBODY} answers", self.program().do("consume(make())").finish())
            for _ in range(2):
                with listener.accept()[0] as link:
                    self.assertEqual(link.recv(1), b"")


class OwnState(Case):
    def test_it_cannot_be_tracked(self):
        program = self.program("import shmwarden").do("consume(make())")
        scope = self.scope()
        (self.dir / "link").symlink_to(scope)
        for kind, path in [
            ("file", scope / "state.db"),
            ("file", self.dir / "link/tracker.lock"),
            ("file", next((scope / "journals").iterdir())),
            ("dir", scope / "jobs"),
            ("dir", scope),
            ("dir", scope.parent),
            ("dir", self.dir),
        ]:
            refused = self.cli("track", kind, path, "--pid", program.pid, check=False)
            self.assertIn("shmwarden's own state", refused.stderr)
            with self.assertRaisesRegex(Exception, "shmwarden's own state"):
                program.do(f"shmwarden.adopt({kind!r}, {str(path)!r})")
        program.do(f"resource_tracker.register({str(scope.parent)!r}, 'folder')")
        self.assertEqual(self.query("ls"), [])

    def test_a_keep_in_a_directory_that_the_client_made_again_is_heard(self):
        program, tracker = self.holder(), self.tracker()
        scope = self.scope()
        self.signal([tracker], signal.SIGSTOP)
        shutil.rmtree(self.dir / "state")
        until(lambda: program.do("consume(make())") and list(scope.glob("journals/[0-9]*")))
        program.do(KEEP(self.name())).kill()
        self.signal([tracker], signal.SIGCONT)
        self.assert_stays(self.name())
        self.assertEqual(self.listed(self.name())["state"], "kept")

    def test_it_goes_on_reclaiming_when_the_path_leads_nowhere(self):
        for number, block in enumerate([Path.touch, lambda path: path.symlink_to(path)]):
            parent = self.dir / f"parent{number}"
            self.env["SHMWARDEN_DIR"] = str(parent / "state")
            program = self.holder()
            parent.rename(self.dir / f"moved{number}"), block(parent)
            program.kill()
            self.assert_goes(self.name())
            until(lambda: not self.trackers(), "the tracker's exit")

    def test_while_it_cannot_follow_its_clients_it_removes_nothing_and_heeds_sigterm(self):
        program, tracker, scope = self.holder(), self.tracker(), self.scope()
        self.signal([tracker], signal.SIGSTOP)
        (self.dir / "state").rename(self.dir / "moved")
        for path in (
            scope.parent,
            scope,
            scope / "journals",
            scope / "jobs",
            scope / "tracker.lock",
        ):
            path.mkdir(0o700)
        program.kill()
        self.signal([tracker], signal.SIGCONT)
        self.signal([tracker], signal.SIGTERM)
        until(lambda: not self.trackers(), "the tracker's exit")
        self.assertTrue((SHM / self.name()).exists())
        log = (self.dir / "moved" / scope.name / "tracker.log").read_text()
        self.assertEqual(log.count("tracker.lock"), 1)

    def test_a_directory_that_is_moved_away_takes_no_stale_records_along(self):
        program, database = self.holder(), self.scope() / "state.db"
        (self.dir / "state").rename(self.dir / "moved")
        until(database.exists, "the new database")
        program.do(KEEP(self.name())).kill()
        self.assert_stays(self.name())
        self.assertEqual(list(self.dir.glob("moved/*/state.db*")), [])
