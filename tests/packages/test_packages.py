"""What scripts/package has built, used outside the checkout."""

import shutil
import sys

from tests.support import ROOT, Case


class Packages(Case):
    def venv_with(self, *requirements):
        self.command(sys.executable, "-m", "venv", "venv", timeout=120)
        self.command("venv/bin/pip", "install", *requirements, timeout=900)
        return self.dir / "venv/bin"

    def assert_demo_works(self, *launcher, **env):
        shutil.copy(ROOT / "libclient/examples/crash.py", self.dir)
        done = self.command(*launcher, "crash.py", env=env)
        self.assertEqual((done.stdout.count(": ok"), done.stderr), (2, ""))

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

    def test_the_deb_runs_the_main_job(self):
        (package,) = (ROOT / "dist").glob("shmwarden_*.deb")
        self.command("dpkg-deb", "--extract", package, "root")
        self.assert_demo_works("root/usr/bin/shmwarden", "run", "--", sys.executable)

    def test_pip_builds_it_from_git(self):
        tools = self.venv_with(f"git+file://{ROOT}")
        self.assert_demo_works(tools / "shmwarden", "run", "--", tools / "python")
