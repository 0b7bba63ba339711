"""Every block of docs/tasks.md, as it is written there."""

import os
import re
import signal
import sys

from tests.support import (
    BIN,
    BUILD,
    NEW_CONTAINER,
    ROOT,
    SHM,
    Case,
    in_namespaces,
    is_running,
    until,
)

from .test_container_recipe import init_of

PAGE = (ROOT / "docs/tasks.md").read_text()
BLOCKS = {
    section.partition("\n")[0]: re.findall(r"(?s)```\w+\n(.*?)```", section)
    for section in PAGE.split("\n## ")[1:]
}
MAKE = """\
import multiprocessing, os, signal, sys, time
from multiprocessing.shared_memory import SharedMemory
segment = SharedMemory("batch", create=True, size=40 << 20)
os.posix_fallocate(os.open("/dev/shm/batch", os.O_RDWR), 0, segment.size)
"""
DIE = "os.kill(os.getpid(), signal.SIGKILL)\n"


class Tasks(Case):
    def begin(self, title):
        """The blocks of that section. The test must have a use for each."""
        (self.dir / "python").symlink_to(os.path.realpath(sys.executable))
        self.env.update(PATH=f"{BIN}:{self.dir}:{self.env['PATH']}", HOME=str(self.dir))
        return BLOCKS[title]

    def shell(self, block, **options):
        return self.command(
            "sh", "-e" if options.get("check", True) else "+e", "-c", block, **options
        )

    def test_the_page_has_these_sections_and_the_manual_begins_with_it(self):
        self.assertEqual(len(BLOCKS), 6)
        pages = re.findall(r"(?m)^\| \[.*\]\(docs/(.*)\) \|", (ROOT / "README.md").read_text())
        self.assertEqual(pages[0], "tasks.md")
        self.assertCountEqual(pages, [page.name for page in (ROOT / "docs").glob("*.md")])

    def test_every_link_of_the_manual_leads_somewhere(self):
        def anchors(page):
            titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
            return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]

        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                self.assertTrue(not anchor or anchor in anchors(target), f"{page.name}: {anchor}")

    @in_namespaces()
    def test_my_loader_leaks(self):
        plain, with_orphans = self.begin("My loader leaks")
        (self.dir / "train.py").write_text(MAKE + DIE)
        self.assertIn("/batch", self.shell(plain, check=False).stdout)
        self.assertFalse((SHM / "batch").exists())
        worker = (
            "worker = multiprocessing.get_context('fork').Process(target=time.sleep, args=[600])"
        )
        start = f"{worker}; worker.start(); print(worker.pid, flush=True)\n"
        (self.dir / "train.py").write_text(MAKE + start + DIE)
        orphan = int(self.shell(with_orphans, check=False).stdout)
        until(lambda: not is_running(orphan), "the worker to end")
        self.assert_goes("batch")

    @in_namespaces("64m")
    def test_my_pod_crash_loops(self):
        entry, report = self.begin("My pod crash-loops")
        (self.dir / "serve.py").write_text(MAKE + "print('serving', flush=True); input()")
        for _ in range(2):
            container = self.background(*NEW_CONTAINER, "sh", "-c", f"exec {entry}")
            self.assertEqual(container.stdout.readline(), "serving\n")
            self.signal([init_of(container)], signal.SIGKILL), container.wait()
        too_much = "more = SharedMemory(create=True, size=40 << 20); more.buf[:] = bytes(40 << 20)"
        (self.dir / "serve.py").write_text(MAKE + too_much)
        self.assertRegex(self.shell(report, check=False).stderr, "(?s)Bus error.*sizeLimit")

    @in_namespaces()
    def test_dev_shm_is_full(self):
        look, remove = self.begin("/dev/shm is full")
        for name in ("frames_0", "frames_1", "checkpoint"):
            (SHM / name).write_bytes(b"x" * (1 << 20)), os.utime(SHM / name, (1, 1))
        self.assertRegex(self.shell(look).stdout, r"(?s)frames_1.*Next: .*shm '/frames_0'")
        with (SHM / "frames_1").open():
            self.shell(remove)
        self.assertEqual({path.name for path in SHM.glob("[!.]*")}, {"frames_1", "checkpoint"})

    @in_namespaces()
    def test_we_share_gpus(self):
        pick, lock, stage = self.begin("We share GPUs")
        show = "os.getenv('CUDA_VISIBLE_DEVICES'), os.getenv('SHMWARDEN_SLOT')"
        listing = "*map(os.listdir, sys.argv[1:])"
        (self.dir / "train.py").write_text(f"import os, sys; print({show}, {listing})")
        given = {"CUDA_VISIBLE_DEVICES": "4,5"}
        self.assertEqual(self.shell(pick, env=given).stdout, "4 None\n4,5 None\n")
        said = self.shell(lock.replace("/tmp", str(self.dir)), env=given).stdout
        self.assertEqual(said, "4,5 0\nNobody holds it, and nobody waits.\n")
        (self.dir / "data/images").mkdir(parents=True), (self.dir / "data/images/cat").touch()
        self.assertEqual(self.shell(stage, env=given).stdout, "4,5 None ['cat']\n")
        self.assertFalse((SHM / "images").exists())

    @in_namespaces()
    def test_my_tests_leak(self):
        (check,) = self.begin("My tests leak")
        test = "import unittest\nclass T(unittest.TestCase):\n    def test(self): {}\n"
        (self.dir / "test_it.py").write_text(MAKE + test.format("pass"))
        done = self.shell(check, check=False)
        self.assertEqual(done.returncode, 3)
        self.assertRegex(done.stderr, "(?s)/batch.*test_it.py:3")
        (self.dir / "test_it.py").write_text(MAKE + test.format("segment.unlink()"))
        self.shell(check)

    @in_namespaces()
    def test_i_write_a_library(self):
        python, cpp, build = self.begin("I write a library")
        prefix = self.dir / "opt/shmwarden"
        self.command("cmake", "--install", BUILD, "--prefix", prefix)
        # This build may name its directory of libraries otherwise than the tarball does.
        if not (prefix / "lib/pkgconfig").exists():
            build = build.replace(
                "lib/pkgconfig", str(next(prefix.glob("lib*/**/pkgconfig")).relative_to(prefix))
            )
        (self.dir / "frames.cc").write_text(cpp)
        self.shell(build, timeout=200)
        package = {"PYTHONPATH": str(prefix / "lib/shmwarden/python")}
        creator = self.program(python, run=None, env=package).do("pass")
        self.command("./frames")
        self.assert_stays("frames")
        self.assertEqual((SHM / "frames").read_bytes()[:5], b"hello")
        creator.kill()
        self.assert_goes("frames")
