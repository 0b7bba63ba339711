"""Owners in other containers and on other machines, of which a sweep knows little."""

import os
import signal

from tests.support import NEW_CONTAINER, SHM, SHMWARDEN, Case, in_namespaces, until

HELPERS = f"""
    import shmwarden, subprocess
    def cli(*words): subprocess.run([{str(SHMWARDEN)!r}, *map(str, words)], check=True)
"""


class OtherScopes(Case):
    def container(self, code="", prefix=(), run=()):
        return self.program(HELPERS, prefix=[*prefix, *NEW_CONTAINER], run=run).do(code)

    def destroy(self, container):
        with open(f"/proc/{container.pid}/task/{container.pid}/children") as children:
            self.signal([int(children.read())], signal.SIGKILL)
        container.process.wait()

    def from_a_sibling(self, *words, **options):
        return self.command(*NEW_CONTAINER, SHMWARDEN, *words, **options)

    def container_with_a_lockless_owner(self):
        name = self.segment()
        # With the preload library it would hold the lock of its run.
        start = "owner = subprocess.Popen('cat', stdin=subprocess.PIPE)"
        container = self.container(start, run=["--no-preload"])
        return container.do(f"cli('track', 'shm', {name!r}, '--pid', owner.pid)")

    @in_namespaces()
    def test_an_owner_without_a_lock_is_not_taken_for_dead(self):
        container = self.container_with_a_lockless_owner()
        self.kill_trackers()
        self.assertIn("may be alive", self.from_a_sibling("why", self.name()).stdout)
        self.from_a_sibling("clean", "--older-than", 0, "--yes", self.name())
        self.assert_stays(self.name())
        # Its own container still has the record.
        container.do("owner.kill(); owner.wait(); cli('sweep')")
        self.assertFalse((SHM / self.name()).exists())

    @in_namespaces()
    def test_one_that_has_been_seen_from_above_is_known_to_be_dead(self):
        container = self.container_with_a_lockless_owner()
        self.kill_trackers()
        self.assert_stays(self.name())
        self.destroy(container)
        self.cli("sweep")
        self.assertFalse((SHM / self.name()).exists())

    def check_an_exec_after_a_stop(self, container):
        container.do("cli('stop')")
        container.do("os.execvp('sh', ['sh', '-c', 'echo [true, null]; cat'])")
        until(lambda: not self.trackers(), "the supervisor to go")
        self.from_a_sibling("sweep")
        self.assertTrue((SHM / self.name()).exists())

    def container_with_an_owner(self):
        return self.container(f"shmwarden.track('shm', {self.segment()!r}); cli('sweep')")

    @in_namespaces()
    def test_an_exec_after_the_tracker_has_stopped_is_not_taken_for_a_death(self):
        self.check_an_exec_after_a_stop(self.container_with_an_owner())

    @in_namespaces()
    def test_nor_is_it_if_that_tracker_could_write_nothing(self):
        container = self.container_with_an_owner()
        for pid in self.trackers():
            self.command("prlimit", "--pid", pid, "--fsize=0")
        container.do(f"make({self.name('b')!r}); cli('sweep')")
        self.check_an_exec_after_a_stop(container)

    @in_namespaces()
    def test_a_container_that_has_had_a_tracker_since_is_swept(self):
        container = self.container_with_an_owner().do("cli('stop')")
        until(lambda: not self.trackers(), "the supervisor to go")
        self.destroy(container.do("cli('sweep')"))
        self.from_a_sibling("sweep")
        self.assertFalse((SHM / self.name()).exists())

    @in_namespaces()
    def test_the_lock_of_a_command_holds_while_it_lives_and_no_longer(self):
        lock = self.dir / "lock"
        container = self.container(
            f"subprocess.Popen([{str(SHMWARDEN)!r}, 'lock', '{lock}', '--', 'sleep', '600'])"
        )
        until((self.dir / "lock.0").exists, "the lock")
        self.kill_trackers()
        try_it = ["lock", "--timeout", 0, lock, "--", "true"]
        self.assertNotEqual(self.from_a_sibling(*try_it, check=False).returncode, 0)
        self.destroy(container)
        self.from_a_sibling(*try_it)

    @in_namespaces()
    def test_an_adopt_takes_it_from_an_owner_in_another_container(self):
        for stops in (False, True):
            giver = self.holder()
            self.cli("sweep")
            stopped = self.trackers() if stops else []
            self.signal(stopped, signal.SIGSTOP)
            heir = self.container(f"shmwarden.adopt('shm', {self.name()!r})")
            giver.kill()
            self.signal(stopped, signal.SIGCONT)
            self.assert_stays(self.name())
            heir.finish()
            self.assert_goes(self.name())

    @in_namespaces()
    def test_a_claim_saves_what_waits_in_another_scope(self):
        old = self.container(f"make({self.name()!r})")
        with open(SHM / self.name()):
            self.destroy(old)
            self.assert_stays(self.name())
            new = self.container(f"shmwarden.track('shm', {self.name()!r})")
        self.assert_stays(self.name())
        new.finish()
        self.assert_goes(self.name())

    @in_namespaces()
    def test_what_a_tree_makes_in_a_container_lasts_as_long_as_the_tree(self):
        tree = self.program(HELPERS, run=["--native"])
        tree.do(f"subprocess.run({[*NEW_CONTAINER, 'touch', str(SHM / self.name())]})")
        self.assert_stays(self.name())
        tree.kill()
        self.assert_goes(self.name())

    @in_namespaces()
    def test_a_scope_of_another_machine_is_left_alone(self):
        (self.dir / "boot_id").write_text("00000000-0000-0000-0000-000000000000\n")
        disguise = f'mount --bind {self.dir}/boot_id /proc/sys/kernel/random/boot_id && exec "$@"'
        node = self.program(prefix=[*NEW_CONTAINER, "sh", "-c", disguise, "sh"])
        node.do(f"make({self.name()!r})")
        # Here its locks now look as they would on a file system that keeps them local.
        self.destroy(node)
        (theirs,) = os.listdir(self.env["SHMWARDEN_DIR"])
        self.assert_stays(self.name())
        self.assertIn(theirs, os.listdir(self.env["SHMWARDEN_DIR"]))
        self.assertIn("other machines", self.cli("doctor", check=False).stdout)
