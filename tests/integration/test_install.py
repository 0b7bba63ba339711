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

    def compile(self, source, *flags, **options):
        (self.dir / "program.cc").write_text(f"#include <shmwarden/arena.hpp>\n{source}")
        library = next(self.prefix.glob("lib*/**/libshmwarden.so"))
        where = [f"-I{self.prefix}/include", library, f"-Wl,-rpath,{library.parent}"]
        strict = ["-std=c++17", "-Wall", "-Wextra", "-Werror"]
        return self.command("c++", *strict, *flags, "program.cc", *where, timeout=200, **options)

    def test_a_program_that_finds_no_tracker_says_so_once_and_works_without_exceptions(self):
        source = """
            using namespace shmwarden;
            int main(int, char** names) {
              std::error_code error;
              if (SharedMemory::Attach(names[1], error) || !error) return 1;
              for (int round = 0; round < 3; ++round) {
                const Scoped segment(SharedMemory::Create(names[1], 64));
                const Lock lock("gpu");
              }
            }"""
        self.compile(source, "-fno-exceptions")
        self.assertEqual(self.command("./a.out", self.name()).stderr, "")
        self.kill_trackers(), (self.prefix / "bin/shmwarden").unlink()
        (warning,) = self.command("./a.out", self.name()).stderr.splitlines()
        self.assertRegex(warning, "will not be removed.*cannot find the shmwarden program")

    def test_to_drop_a_lock_at_once_is_a_warning_that_can_be_turned_off(self):
        source = 'int main() { shmwarden::Pick({"0"}); shmwarden::Lock::Try("gpu"); }'
        errors = self.compile(source, "-c", check=False).stderr
        self.assertEqual(errors.count("error: ignoring return"), 2, errors)
        self.compile(source, "-c", "-DSHMWARDEN_NODISCARD=")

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
