"""What shmwarden runs when it is installed beside a directory that others can write."""

import os
import shutil
import sys

from tests.support import BUILD, NOBODY, SHMWARDEN, Case, needs_root

SHOW_PATHS = ["sh", "-c", 'echo "$PYTHONPATH $LD_PRELOAD"']
TEAM = 4242


class _Shared(Case):
    """The program is in shared/mine, and `shared` is like /tmp."""

    def setUp(self):
        super().setUp()
        self.shared = self.dir / "shared"
        (self.shared / "mine").mkdir(parents=True)
        self.shared.chmod(0o1777)
        self.shmwarden = shutil.copy(SHMWARDEN, self.shared / "mine")
        self.env.pop("PYTHONPATH", None)
        self.env.pop("LD_PRELOAD", None)

    def put_package(self, place):
        return shutil.copytree(BUILD / "python/shmwarden", self.shared / place)

    def put_trap(self, path, text="#!/bin/sh\ntouch {}\n"):
        """A file that leaves a mark if it is run."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.format(self.dir / "mark"))
        path.chmod(0o755)
        return path

    def give_away(self, top, user=NOBODY, group=NOBODY):
        for path in [top, *top.rglob("*")]:
            os.chown(path, user, group, follow_symlinks=False)

    def paths(self, *flags):
        return self.command(self.shmwarden, "run", *flags, "--", *SHOW_PATHS)


class Anyone(_Shared):
    def test_a_package_of_ones_own_is_found_there(self):
        package = self.put_package("shmwarden")
        done = self.paths()
        self.assertEqual((done.stdout.strip(), done.stderr), (f"{package}/_boot", ""))

    def test_a_loose_shim_does_not_make_its_directory_the_package(self):
        self.shared.chmod(0o755)
        (self.shared / "_shim.py").touch()
        self.assertEqual(self.paths().stdout.strip(), "")

    def test_a_package_that_anyone_can_add_to_is_passed_over(self):
        package = self.put_package("shmwarden")
        package.chmod(0o1777)
        done = self.paths()
        self.assertEqual(done.stdout.strip(), "")
        self.assertIn(f"'{package}' can be written by anyone", done.stderr)

    def test_doctor_says_when_the_library_would_refuse_the_tracker(self):
        (self.put_package("shmwarden").parent / "bin").symlink_to("mine")
        doctor = [self.shmwarden, "doctor", "--python", sys.executable]
        self.assertIn("starts when needed", self.command(*doctor, check=False).stdout)
        (self.shared / "mine").chmod(0o777)
        done = self.command(*doctor, check=False)
        self.assertRegex(done.stdout, "problem +tracker .* can be written by anyone")

    def test_nothing_else_is_imported_from_beside_the_package(self):
        self.put_package("shmwarden")
        for module in ("multiprocessing", "ctypes", "copy", "threading"):
            self.put_trap(self.shared / f"{module}.py", "open('{}', 'w')\n")
        doctor = self.command(self.shmwarden, "doctor", "--python", sys.executable, check=False)
        self.assertIn(f"off in {sys.executable}", doctor.stdout)
        self.command(
            self.shmwarden, "run", "--", sys.executable, "-c", "import multiprocessing.pool"
        )
        self.assertFalse((self.dir / "mark").exists())

    def test_a_path_with_a_colon_is_not_split_into_two(self):
        self.put_package("shmwarden")
        self.shmwarden = self.shared.rename(self.dir / "a:b") / "mine/shmwarden"
        done = self.paths()
        self.assertEqual(done.stdout.strip(), "")
        self.assertIn("no colon", done.stderr)

    def test_no_library_is_sought_in_the_working_directory(self):
        dynamic = self.command("readelf", "-d", BUILD / "lib/libshmwarden-preload.so").stdout
        self.assertNotRegex(dynamic, "RPATH|RUNPATH|libshmwarden.so")


@needs_root
class Strangers(_Shared):
    def test_their_package_is_passed_over_for_ours(self):
        theirs = self.put_package("python/shmwarden").parent
        self.give_away(theirs)
        done = self.paths()
        self.assertEqual(done.stdout.strip(), "")
        self.assertIn(f"'{theirs}' belongs to another user", done.stderr)

        ours = self.put_package("shmwarden")
        done = self.paths()
        self.assertEqual((done.stdout.strip(), done.stderr), (f"{ours}/_boot", ""))

    def test_their_link_is_not_followed(self):
        (self.shared / "python").symlink_to(BUILD / "python")
        os.lchown(self.shared / "python", NOBODY, NOBODY)
        self.assertEqual(self.paths().stdout.strip(), "")

    def test_their_preload_library_is_not_loaded(self):
        theirs = shutil.copytree(BUILD / "lib", self.shared / "lib", ignore=only_shared_objects)
        self.assertIn(str(theirs), self.paths("--native").stdout)
        self.give_away(theirs)
        done = self.paths("--native")
        self.assertEqual(done.stdout.strip(), "")
        self.assertIn("running without --native", done.stderr)

    def test_their_tracker_is_not_started(self):
        library = shutil.copy(BUILD / "lib/libshmwarden.so", self.shared / "mine")
        self.give_away(self.put_trap(self.shared / "bin/shmwarden").parent)
        code = f"""
import ctypes
library = ctypes.CDLL({library!r})
library.shmwarden_last_error.restype = ctypes.c_char_p
library.shmwarden_track(1, b"/{self.segment()}", 0, 0)
print(library.shmwarden_last_error().decode())
"""
        self.assertIn("belongs to another user", self.command(sys.executable, "-c", code).stdout)
        self.assertFalse((self.dir / "mark").exists())

    def test_their_python_is_not_taken_for_the_environments(self):
        self.put_package("shmwarden")
        (self.shared / "mine").chmod(0o1777)
        (self.shared / "pyvenv.cfg").touch()
        self.give_away(self.put_trap(self.shared / "mine/python3"))
        self.command(self.shmwarden, "doctor", check=False)
        self.assertFalse((self.dir / "mark").exists())

    def test_an_installation_that_is_all_another_users_works(self):
        package = self.put_package("shmwarden")
        self.give_away(package), self.give_away(self.shared / "mine")
        self.assertEqual(self.paths().stdout.strip(), f"{package}/_boot")

    def test_an_installation_that_a_team_shares_works(self):
        package = self.put_package("shmwarden")
        self.give_away(self.shared, 1001, TEAM), self.give_away(package, 1002, TEAM)
        for directory in (self.shared, self.shared / "mine", package):
            directory.chmod(0o2775)
        self.assertEqual(self.paths().stdout.strip(), f"{package}/_boot")


def only_shared_objects(_, names):
    return [name for name in names if ".so" not in name]
