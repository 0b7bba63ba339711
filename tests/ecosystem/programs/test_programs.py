"""Other C libraries, runtimes and sandboxes under `run`."""

import os
import unittest

from tests.support import ROOT, SHM, in_namespaces
from tests.support.unchanged import Unchanged

GO = """package main
{}
import ("fmt"; "os")
func main() {{ fmt.Println(len(os.Args)); os.Exit(7) }}
"""
SANDBOX = [
    "bwrap",
    "--ro-bind",
    "/usr",
    "/usr",
    "--symlink",
    "usr/lib",
    "/lib",
    "--symlink",
    "usr/lib64",
    "/lib64",
    "--dev",
    "/dev",
]


class Others(Unchanged):
    def test_musl(self):
        for flags in ([], ["-static"]):
            self.assert_same_by_every_route(self.compile(*flags, compiler="musl-gcc"))

    @unittest.skipUnless(os.uname().machine == "x86_64", "this machine has no second word size")
    def test_32_bit(self):
        self.assert_same_by_every_route(self.compile("-m32"))

    def test_go(self):
        env = {"GOCACHE": str(self.dir / "cache"), "GOFLAGS": "-modcacherw"}
        for with_c in ("", 'import "C"'):
            (self.dir / "main.go").write_text(GO.format(with_c))
            self.command("go", "build", "-o", "go", "main.go", env=env, timeout=300)
            self.assert_same_by_every_route(self.dir / "go")

    def test_clangs_sanitizers(self):
        for sanitizer in ("address", "thread", "memory"):
            with self.subTest(sanitizer):
                program = self.compile(f"-fsanitize={sanitizer}", compiler="clang")
                # These two runtimes can fail to start where addresses are very random.
                status = self.assert_same("setarch", "-R", program, SHM / self.name())[0]
                self.assertEqual(status, 7)

    def test_valgrind(self):
        self.assertEqual(
            self.assert_same("valgrind", "-q", self.compile(), SHM / self.name())[0], 7
        )

    @in_namespaces()
    def test_bwrap(self):
        script = ["/usr/bin/sh", "-c", "/usr/bin/env /usr/bin/touch /dev/shm/a; exit 7"]
        with_library = ["--ro-bind", ROOT, ROOT]
        for more in ([], with_library, [*with_library, "--unshare-all", "--proc", "/proc"]):
            self.assertEqual(self.assert_same(*SANDBOX, *more, *script), (7, "", ""))
