"""What scripts/package has built, used outside the checkout."""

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

    def assert_demo_works(self, *launcher, **env):
        shutil.copy(ROOT / "libclient/examples/crash.py", self.dir)
        done = self.command(*launcher, "crash.py", env=env)
        # Only a run sees what the last case makes.
        cases = 3 if "run" in launcher else 2
        self.assertEqual((done.stdout.count(": ok"), done.stderr), (cases, ""))

    def test_the_wheel_runs_the_main_job_in_every_way(self):
        (wheel,) = (ROOT / "dist").glob("shmwarden-*-py3-none-*.whl")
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
        (wheel,) = (ROOT / "dist").glob("shmwarden-*-py3-none-*.whl")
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
        (package,) = (ROOT / "dist").glob("shmwarden_*.deb")
        self.command("dpkg-deb", "--extract", package, "root")
        self.assert_demo_works("root/usr/bin/shmwarden", "run", "--", sys.executable)

    def test_pip_builds_it_from_git(self):
        tools = self.venv_with(f"git+file://{ROOT}")
        self.assert_demo_works(tools / "shmwarden", "run", "--", tools / "python")
