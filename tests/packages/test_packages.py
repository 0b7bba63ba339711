"""What scripts/package has built, used outside the checkout."""

import platform
import shutil
import sys

from tests.support import ROOT, Case

FROZEN = """
import multiprocessing as mp, os, sys
from multiprocessing.shared_memory import SharedMemory
import shmwarden

def make(name):
    SharedMemory(name, create=True, size=64)

if __name__ == "__main__":
    mp.freeze_support()
    # A helper that took itself for the program would start another, without end.
    assert "IS_A_HELPER" not in os.environ
    os.environ["IS_A_HELPER"] = "1"
    assert shmwarden.install()
    with mp.get_context(sys.argv[1]).Pool(1) as pool:
        pool.apply(make, [sys.argv[2]])
        (row,) = (row for row in shmwarden.resources() if row["kind"] == "shm")
        print(row["lifetime"], row["owner"]["pid"] == pool.apply(os.getpid))
"""


class Packages(Case):
    def venv_with(self, *requirements):
        self.command(sys.executable, "-m", "venv", "venv", timeout=120)
        self.command("venv/bin/pip", "install", *requirements, timeout=900)
        return self.dir / "venv/bin"

    def looking_only_here(self, kind):
        return f"-DCMAKE_FIND_ROOT_PATH={self.dir} -DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY"

    def assert_demo_works(self, *launcher, **env):
        shutil.copy(ROOT / "libclient/examples/crash.py", self.dir)
        done = self.command(*launcher, "crash.py", env=env)
        # Only a run sees what the last case makes.
        cases = 3 if "run" in launcher else 2
        self.assertEqual((done.stdout.count(": ok"), done.stderr), (cases, ""))

    def test_the_wheel_runs_the_main_job_in_every_way(self):
        (wheel,) = (ROOT / "dist").glob(f"shmwarden-*_{platform.machine()}.whl")
        tools = self.venv_with("--no-index", wheel)
        shmwarden, python = tools / "shmwarden", tools / "python"
        is_loaded = [python, "-c", "import sys; print('shmwarden' in sys.modules)"]
        self.assertEqual(self.command(*is_loaded).stdout, "False\n")
        self.assert_demo_works(shmwarden, "run", "--", python)
        self.assert_demo_works(shmwarden, "run", "--", sys.executable)
        self.assert_demo_works(python, SHMWARDEN="1")
        self.command(shmwarden, "run", "--native", "--", "touch", f"/dev/shm/{self.name()}")
        self.assertEqual(self.query("history")[-1]["name"], f"/{self.name()}")
        self.command(shmwarden, "enable")
        self.assert_demo_works(python)
        self.command(shmwarden, "disable")
        self.assertEqual(self.command(*is_loaded).stdout, "False\n")
        self.assertTrue(list(self.dir.glob("venv/lib/*/site-packages/shmwarden/py.typed")))

    def test_pyinstaller_freezes_a_program_with_no_flag(self):
        (wheel,) = (ROOT / "dist").glob(f"shmwarden-*_{platform.machine()}.whl")
        tools = self.venv_with(wheel, "pyinstaller")
        (self.dir / "frozen.py").write_text(FROZEN)
        for form, program in [
            ("--onedir", "onedir/frozen/frozen"),
            ("--onefile", "onefile/frozen"),
        ]:
            place = form.lstrip("-")
            self.command(tools / "pyinstaller", form, "--distpath", place, "frozen.py", timeout=300)
            for method in ("fork", "spawn", "forkserver"):
                self.kill_trackers()
                done = self.command(program, method, self.name())
                self.assertEqual((done.stdout, done.stderr), ("job True\n", ""), method)
                self.assert_goes(self.name())

    def test_the_deb_runs_the_main_job(self):
        architecture = self.command("dpkg", "--print-architecture").stdout.strip()
        (package,) = (ROOT / "dist").glob(f"shmwarden_*_{architecture}.deb")
        self.command("dpkg-deb", "--extract", package, "root")
        self.assert_demo_works("root/usr/bin/shmwarden", "run", "--", sys.executable)

    def test_the_tarball_runs_the_main_job_from_any_place(self):
        (tarball,) = (ROOT / "dist").glob(f"shmwarden-*-linux-{platform.machine()}.tar.gz")
        self.command("tar", "-xf", tarball, "--strip-components=1", "--one-top-level=elsewhere")
        self.assert_demo_works("elsewhere/bin/shmwarden", "run", "--", sys.executable)

    def test_pip_builds_it_from_the_sdist_with_no_static_sqlite_or_libuv(self):
        (sdist,) = (file for file in (ROOT / "dist").glob("*.tar.gz") if "linux" not in file.name)
        # CMake is to look for libraries where there are only the shared ones.
        (self.dir / "usr/lib").mkdir(parents=True)
        for name in ("libsqlite3.so", "libuv.so"):
            library = self.command("cc", f"-print-file-name={name}").stdout.strip()
            (self.dir / "usr/lib" / name).symlink_to(library)
        self.env["CMAKE_ARGS"] = self.looking_only_here("LIBRARY")
        tools = self.venv_with("--no-cache-dir", sdist)
        self.assertRegex(self.command("ldd", tools / "shmwarden").stdout, "libsqlite3")
        self.assert_demo_works(tools / "shmwarden", "run", "--", tools / "python")

    def test_pip_says_which_packages_a_build_from_git_lacks(self):
        tools = self.venv_with("pip")
        hidden = self.looking_only_here("INCLUDE")
        install = [tools / "pip", "install", f"git+file://{ROOT}"]
        done = self.command(*install, env={"CMAKE_ARGS": hidden}, check=False, timeout=300)
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stderr, "apt install libsqlite3-dev .* libtomlplusplus-dev\n")
        self.assertRegex(done.stderr, "dnf install sqlite-devel .* tomlplusplus-devel\n")

    def test_pip_builds_it_from_git(self):
        tools = self.venv_with(f"git+file://{ROOT}")
        self.assert_demo_works(tools / "shmwarden", "run", "--", tools / "python")
