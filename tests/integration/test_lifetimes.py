"""Each kind, each lifetime and each event, with real processes."""

import signal

from tests.support import Case, ProgramError
from tests.support.kinds import DEFINITIONS, KINDS, Object


class Lifetimes(Case):
    def actor(self, code=""):
        return self.program(DEFINITIONS).do(code)

    def assert_survives(self, thing):
        self.cli("sweep")
        self.assertTrue(thing.exists(), f"{thing.kind} was removed")

    def each_kind(self):
        for kind in KINDS:
            yield self.subTest(kind), Object(self, kind)

    def test_an_attachers_death_spares_it_and_its_creators_takes_it(self):
        for subtest, thing in self.each_kind():
            with subtest:
                creator = self.actor(f"create({thing.arguments})")
                attacher = self.actor(f"attach({thing.arguments})")
                self.assertEqual(self.listed(thing.name)["attachers"], [attacher.pid])
                attacher.kill()
                self.assert_survives(thing)
                creator.kill()
                thing.await_removal()
                last = self.query("history")[-1]
                self.assertEqual((last["name"], last["cause_pid"]), (thing.name, creator.pid))

    def test_a_successor_under_the_same_name_is_spared(self):
        for subtest, thing in self.each_kind():
            with subtest:
                creator = self.actor(f"create({thing.arguments})")
                self.listed(thing.name)
                thing.remove()
                # Its state directory is unusable, so the tracker never hears of the successor.
                stranger = self.program(DEFINITIONS, env={"SHMWARDEN_DIR": "/dev/null/none"})
                stranger.do(f"create({thing.arguments})")
                creator.kill()
                self.assert_survives(thing)

    def test_a_create_reclaims_a_dead_creators_object_under_its_name(self):
        for subtest, thing in self.each_kind():
            with subtest:
                successor = self.actor()
                self.kill_trackers(self.actor(f"create({thing.arguments})").pid)
                successor.do(f"create({thing.arguments})")
                self.assertEqual(self.listed(thing.name)["owner"]["pid"], successor.pid)
                with self.assertRaisesRegex(ProgramError, "FileExistsError"):
                    self.actor(f"create({thing.arguments})")

    def test_last_user_waits_for_every_attacher(self):
        thing = Object(self, "shm")
        creator = self.actor(f"create({thing.arguments}, 'last-user')")
        dies, closes = (self.actor(f"handle = attach({thing.arguments})") for _ in range(2))
        for program in (creator, dies):
            program.kill()
            self.assert_survives(thing)
        closes.do("lib.shmwarden_close(handle)")
        thing.await_removal()

    def test_job_waits_for_a_fork_that_has_closed_every_descriptor(self):
        thing = Object(self, "sysv-shm")
        creator = self.actor(f"create({thing.arguments}, 'job')")
        child = creator.eval("os.fork() or (os.closerange(0, 999), park())")
        creator.kill()
        self.assert_survives(thing)
        self.assertEqual(self.listed(thing.name)["state"], "orphaned")
        self.signal([child], signal.SIGKILL)
        thing.await_removal()

    def test_the_owners_unregister_keeps_it_until_it_is_gone(self):
        thing = Object(self, "file")
        self.actor(f"create({thing.arguments}); shmwarden.keep({thing.arguments})").kill()
        self.assert_survives(thing)
        self.assertEqual(self.listed(thing.name)["state"], "kept")
        thing.remove()
        self.assertIsNone(self.listed(thing.name))

    def test_anyone_elses_unregister_drops_only_their_hold(self):
        thing, client = Object(self, "sem"), self.connect()
        subject = {"kind": thing.kind, "name": thing.name}
        creator = self.actor(f"create({thing.arguments})")
        client.must("register", role="attacher", **subject)
        for _ in range(2):
            client.must("unregister", **subject)
        client.must("unregister", kind="shm", name="/never-registered")
        self.assertEqual(self.listed(thing.name)["attachers"], [])
        creator.kill()
        thing.await_removal()

    def test_a_second_creator_is_refused(self):
        thing = Object(self, "shm")
        creator = self.actor(f"create({thing.arguments})")
        error = self.connect().ask("register", kind="shm", name=thing.name)["error"]
        self.assertEqual(error["code"], "already-owned")
        self.assertIn(str(creator.pid), error["message"])

    def test_an_object_with_only_attachers_is_listed_and_never_removed(self):
        name = self.segment()
        attacher = self.actor(f"attach('shm', {name!r})")
        self.assertEqual(self.listed(name)["state"], "unowned")
        attacher.kill()
        self.assert_stays(name)

    def test_adopt_and_transfer_change_the_owner(self):
        thing = Object(self, "dir")
        creator, heir = self.actor(f"create({thing.arguments})"), self.actor()
        with self.assertRaisesRegex(ProgramError, "only the owner"):
            heir.do(f"shmwarden.transfer({thing.arguments}, os.getpid())")
        adopter = self.actor(f"shmwarden.adopt({thing.arguments})")
        creator.kill()
        self.assert_survives(thing)
        adopter.do(f"shmwarden.transfer({thing.arguments}, {heir.pid})").kill()
        self.assert_survives(thing)
        heir.kill()
        thing.await_removal()

    def test_exec_does_not_end_what_the_api_owns(self):
        thing = Object(self, "shm")
        creator = self.actor(f"create({thing.arguments})")
        creator.do("os.execv('/bin/sh', ['sh', '-c', 'echo [true,0]; read line'])")
        self.assert_survives(thing)
        creator.kill()
        thing.await_removal()


class OverTheSocket(Lifetimes):
    def setUp(self):
        super().setUp()
        self.env["SHMWARDEN_TRANSPORT"] = "socket"
