"""What the tracker refuses to use or to remove."""

import os
import subprocess

from tests.support import NOBODY, SHM, Case, Client, in_namespaces, needs_root


class Guards(Case):
    def assert_state_is_refused(self, cause):
        self.assertIn(cause, self.cli("sweep", check=False).stderr)
        (warning,) = self.program().do("consume(make()); consume(make())").finish().splitlines()
        self.assertIn(cause, warning)
        self.assertEqual(list((self.dir / "state").iterdir()), [])

    def test_a_state_directory_that_is_a_link_is_never_used(self):
        (self.dir / "elsewhere").mkdir()
        (self.dir / "state").symlink_to("elsewhere")
        self.assert_state_is_refused("symbolic link")

    def test_a_state_directory_that_anyone_can_write_to_is_never_used(self):
        (self.dir / "state").mkdir()
        (self.dir / "state").chmod(0o777)
        self.assert_state_is_refused("open to other users")

    @needs_root
    def test_another_users_state_directory_is_never_used(self):
        (self.dir / "state").mkdir()
        os.chown(self.dir / "state", NOBODY, NOBODY)
        self.assert_state_is_refused(f"belongs to uid {NOBODY}")

    @needs_root
    def test_another_user_is_refused_even_if_they_reach_the_socket(self):
        self.cli("sweep")
        self.dir.chmod(0o755)
        os.link(self.scope() / "socket", self.dir / "door")
        (self.dir / "door").chmod(0o777)
        os.seteuid(NOBODY)
        try:
            client = Client(self.dir / "door")
        finally:
            os.seteuid(0)
        self.addCleanup(client.close)
        self.assertEqual(client.read()["error"]["code"], "forbidden")

    @needs_root
    def test_another_users_object_is_neither_taken_on_nor_removed(self):
        program = self.holder()
        os.chown(SHM / self.name(), NOBODY, NOBODY)
        program.kill()
        self.assert_stays(self.name())
        refusal = self.connect().ask("register", kind="shm", name=self.name())
        self.assertEqual(refusal["error"]["code"], "forbidden")

    def owner_of(self, kind, path):
        owner = self.background("cat")
        self.cli("track", kind, path, "--pid", owner.pid)
        return owner

    def end(self, owner):
        owner.kill()
        owner.wait()
        self.cli("sweep")

    def test_a_path_that_is_swapped_for_a_link_removes_nothing(self):
        (self.dir / "scratch").mkdir()
        (self.dir / "scratch/data").touch()
        owner = self.owner_of("file", "scratch/data")
        (self.dir / "scratch").rename(self.dir / "results")
        (self.dir / "scratch").symlink_to("results")
        self.end(owner)
        self.assertTrue((self.dir / "results/data").exists())

    @in_namespaces()
    def test_removing_a_directory_follows_no_link_and_crosses_no_mount(self):
        for directory in ("scratch/deep", "scratch/mounted", "precious"):
            (self.dir / directory).mkdir(parents=True)
        for file in ("scratch/deep/junk", "precious/data"):
            (self.dir / file).touch()
        (self.dir / "scratch/link").symlink_to(self.dir / "precious")
        self.command("mount", "--bind", "precious", "scratch/mounted")
        self.addCleanup(subprocess.run, ["umount", self.dir / "scratch/mounted"])
        self.end(self.owner_of("dir", "scratch"))
        self.assertEqual(os.listdir(self.dir / "scratch"), ["mounted"])
        self.assertEqual(os.listdir(self.dir / "precious"), ["data"])

    @in_namespaces()
    def test_what_must_never_go_cannot_be_tracked(self):
        self.env["HOME"] = str(self.dir / "home")
        (self.dir / "home").mkdir()
        (self.dir / "link").symlink_to("home")
        # In this pid namespace the tracker dies with pid 1, so even a failure would remove nothing.
        for kind, path, cause in [
            ("dir", "/", "root directory"),
            ("dir", "home", "home directory"),
            ("dir", "home/..", "home directory"),
            ("dir", "/dev/shm", "mount point"),
            ("dir", "link", "symbolic link"),
            ("file", "home", "not a regular file"),
            ("file", "missing/file", "does not exist"),
        ]:
            refused = self.cli("track", kind, path, "--pid", 1, check=False)
            self.assertEqual(refused.returncode, 1)
            self.assertIn(cause, refused.stderr)
        self.assertEqual(self.query("ls"), [])

    def test_a_dead_pid_cannot_own(self):
        dead = self.background("true")
        dead.wait()
        refused = self.cli("track", "shm", self.segment(), "--pid", dead.pid, check=False)
        self.assertIn("not running", refused.stderr)
        self.assert_stays(self.name())
