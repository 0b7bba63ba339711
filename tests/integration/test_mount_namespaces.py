"""Programs that share /dev/shm and a tracker, and to which other paths mean other files."""

import subprocess

from tests.support import SHM, SHMWARDEN, Case, in_namespaces, until

API = "import shmwarden"
SANDBOX = ["unshare", "--user", "--map-current-user", "--keep-caps"]


class MountNamespaces(Case):
    def setUp(self):
        super().setUp()
        self.place, self.private = self.dir / "place", self.dir / "private"
        self.place.mkdir()
        self.private.mkdir()

    def inside(self, private=None):
        """A prefix under which `place` is the directory `private`."""
        script = f'mount --bind {private or self.private} {self.place} && exec "$@"'
        return ["unshare", "--mount", "sh", "-c", script, "sh"]

    def owner(self, *prefix):
        """A program that has made and tracked `data` in its `place`."""
        path = str(self.place / "data")
        code = f"open({path!r}, 'x').close(); shmwarden.track('file', {path!r})"
        return self.program(API, prefix=prefix).do(code)

    @in_namespaces("64m")
    def test_a_namespace_for_each_command_makes_no_tracker_for_each(self):
        for prefix in (["unshare", "--mount"], [*SANDBOX, "--mount"]):
            for _ in range(5):
                self.program(prefix=prefix).do("consume(make())").finish()
            self.assertEqual(len(self.trackers()), 2)

    @in_namespaces()
    def test_each_loses_its_own_file_whoever_started_the_tracker(self):
        for order in (1, -1):
            prefixes = {self.place: [], self.private: self.inside()}
            owners = {place: self.owner(*prefixes[place]) for place in list(prefixes)[::order]}
            self.assertEqual([row["name"] for row in self.query("ls")], [f"{self.place}/data"] * 2)
            for gone, (place, owner) in enumerate(owners.items()):
                self.assertEqual(len(list(self.dir.glob("*/data"))), 2 - gone)
                owner.kill()
                self.assert_goes(place / "data")
                self.cli("sweep")
            self.cli("stop")

    @in_namespaces()
    def test_a_later_tracker_finds_the_way_again(self):
        self.cli("sweep")
        (self.place / "data").touch()
        owner = self.owner(*self.inside())
        self.kill_trackers()
        self.cli("sweep")
        owner.kill()
        self.assert_goes(self.private / "data")
        self.assert_stays(self.place / "data")

    @in_namespaces()
    def test_the_row_of_a_namespace_that_has_gone_displaces_no_other(self):
        host, guest = self.owner(), self.owner(*self.inside())
        self.kill_trackers(guest.pid)
        self.assert_stays(self.place / "data")
        host.kill()
        self.assert_goes(self.place / "data")

    @in_namespaces()
    def test_what_is_expected_there_is_not_taken_to_be_what_appears_here(self):
        self.cli("sweep")
        program = self.program(prefix=self.inside())
        program.do(f"resource_tracker.register('{self.place}/folder', 'folder')")
        self.cli("sweep")
        for place in (self.place, self.private):
            (place / "folder").mkdir()
        program.kill()
        self.assert_goes(self.private / "folder")
        self.assert_stays(self.place / "folder")

    @in_namespaces()
    def test_the_namespace_is_let_go_afterwards(self):
        self.cli("sweep")
        owner = self.owner(*self.inside())
        descriptors = ["ls", "-l", f"/proc/{self.query('status')['pid']}/fd"]
        self.assertIn("mnt:", self.command(*descriptors, check=False).stdout)
        owner.kill()
        until(lambda: "mnt:" not in self.command(*descriptors, check=False).stdout)

    @in_namespaces()
    def test_a_tracker_in_a_sandbox_leaves_nobody_outside_untracked(self):
        (self.dir / "other").mkdir()
        first = self.owner(*SANDBOX, *self.inside())
        second = self.owner(*SANDBOX, *self.inside(self.dir / "other"))
        host = self.owner()
        for owner, place in ((host, "place"), (second, "other"), (first, "private")):
            self.assert_stays(self.dir / place / "data")
            owner.kill()
            self.assert_goes(self.dir / place / "data")

    @in_namespaces()
    def test_a_chroot_with_its_own_shm_gets_its_own_tracker(self):
        root = self.dir / "root"
        root.mkdir()
        subprocess.run(["mount", "--rbind", "/", root], check=True)
        self.addCleanup(subprocess.run, ["umount", "--lazy", root], check=True)
        subprocess.run(["mount", "--make-rprivate", root], check=True)
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", f"{root}{SHM}"], check=True)
        self.holder()
        chroot = ["unshare", "--root", root]
        inside = self.holder(prefix=chroot)
        self.assertIn(self.name(), self.command(*chroot, SHMWARDEN, "ls").stdout)
        inside.kill()
        self.assert_goes(f"{root}{SHM}/{self.name()}")
        self.assert_stays(self.name())
