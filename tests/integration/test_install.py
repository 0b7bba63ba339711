"""An installed tree, used from outside the checkout."""

import secrets
import shutil
import sys

from tests.support import BUILD, ROOT, Case


class Install(Case):
    def setUp(self):
        super().setUp()
        self.command("cmake", "--install", BUILD, "--prefix", "staged")
        self.prefix = (self.dir / "staged").rename(self.dir / "moved")
        shutil.copytree(ROOT / "libclient/examples", self.dir / "examples")

    def test_the_program_finds_its_other_parts(self):
        demo = [sys.executable, "examples/crash.py"]
        done = self.command(self.prefix / "bin/shmwarden", "run", "--native", "--", *demo)
        self.assertEqual(done.stderr, "")
        self.assertIn("the segment stays", done.stdout)
        self.assertTrue((self.prefix / "share/man/man1/shmwarden.1").exists())

    def test_the_library_exports_only_its_own_names_and_needs_only_libc(self):
        library = next(self.prefix.glob("lib*/**/libshmwarden.so.0"))
        symbols = self.command("nm", "-D", "--defined-only", "-j", library).stdout.split()
        others = [symbol for symbol in symbols if not symbol.startswith("shmwarden_")]
        self.assertEqual(others, ["PyInit_libshmwarden"])
        self.assertNotRegex(self.command("ldd", library).stdout, "sqlite|uv|spdlog|fmt")

    def test_pkg_config_builds_a_c99_program(self):
        path = next(self.prefix.glob("lib*/**/pkgconfig"))
        flags = self.command(
            "pkg-config", "--cflags", "--libs", path / "shmwarden.pc"
        ).stdout.split()
        strict = ["-std=c99", "-pedantic", "-Wall", "-Werror", f"-Wl,-rpath,{path.parent}"]
        self.command("cc", *strict, "examples/frames.c", *flags, "-o", "frames")
        self.assertIn("created", self.command("./frames", self.name(), input="").stdout)
        self.assert_goes(self.name())

    def test_find_package_builds_a_cache_that_restarts_after_sigkill(self):
        self.command(
            "cmake", "-GNinja", "-Sexamples", "-Bbuilt", f"-DCMAKE_PREFIX_PATH={self.prefix}"
        )
        self.command("cmake", "--build", "built", timeout=200)
        port = secrets.randbelow(2**30) + 2**30
        for value in ("first", "second"):
            server = self.background("built/cache_server", port)
            self.assertIn("serving", server.stdout.readline())
            self.command("built/cache_client", port, "key", value)
            self.assertEqual(self.command("built/cache_client", port, "key").stdout, value + "\n")
            server.kill()
            server.wait()
        self.assertEqual([row["kind"] for row in self.query("history")], ["sysv-shm"] * 2)
