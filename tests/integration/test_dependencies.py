"""What CMake says on a machine that cannot build shmwarden."""

import re
import shutil
import unittest

from tests.support import ROOT, Case

APT = "libsqlite3-dev libuv1-dev libfmt-dev libspdlog-dev nlohmann-json3-dev libtomlplusplus-dev"
DNF = "sqlite-devel libuv-devel fmt-devel spdlog-devel json-devel tomlplusplus-devel"


class Dependencies(Case):
    def configure(self, *options, **how):
        ninja = ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={shutil.which('ninja')}"]
        return self.command("cmake", "-S", ROOT, "-Bbuilt", *ninja, *options, timeout=120, **how)

    def refusal(self, *options, env=None):
        done = self.configure(*options, env=env, check=False)
        self.assertNotEqual(done.returncode, 0)
        self.assertEqual(done.stderr.count("CMake Error"), 1, done.stderr)
        return done.stderr

    def packages_in(self, message):
        return tuple(re.findall(r"^ *(?:apt|dnf) install (.*)", message, re.MULTILINE))

    def hiding(self, *kinds):
        """The options that make CMake look for files of those kinds in the test's directory."""
        modes = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in kinds]
        return [f"-DCMAKE_FIND_ROOT_PATH={self.dir}", *modes]

    def compiler(self, script):
        """The environment for a compiler that is that shell script."""
        (self.dir / "compiler").write_text(f"#!/bin/sh\n{script}\n")
        (self.dir / "compiler").chmod(0o755)
        return {"CXX": str(self.dir / "compiler")}

    def test_one_message_names_every_library_and_the_next_try_finds_them(self):
        message = self.refusal(*self.hiding("INCLUDE", "LIBRARY"))
        self.assertEqual(self.packages_in(message), (APT, DNF))
        self.assertIn("EPEL", message)
        self.configure("-UCMAKE_FIND_ROOT_PATH*")

    def test_it_names_only_what_is_missing(self):
        message = self.refusal(*self.hiding("LIBRARY"))
        expected = "libsqlite3-dev libuv1-dev", "sqlite-devel libuv-devel"
        self.assertEqual(self.packages_in(message), expected)

    def test_a_missing_compiler_is_named_together_with_the_libraries(self):
        message = self.refusal(*self.hiding("PROGRAM", "INCLUDE"), env={"CC": "", "CXX": ""})
        expected = f"g++ {APT}", f"gcc-c++ libstdc++-static {DNF}"
        self.assertEqual(self.packages_in(message), expected)

    def test_so_is_one_that_is_too_old(self):
        old = self.compiler('exec g++ -w -U__GNUC__ -D__GNUC__=8 "$@"')
        message = self.refusal(*self.hiding("INCLUDE"), env=old)
        self.assertIn("is version 8.", message)
        self.assertEqual(self.packages_in(message), (f"g++-12 {APT}", f"gcc-toolset-14 {DNF}"))

    def test_a_missing_static_runtime_is_named_and_the_next_try_finds_it(self):
        lacking = self.compiler('case "$*" in *-static-libstdc++*) exit 1;; esac; exec g++ "$@"')
        self.assertEqual(self.packages_in(self.refusal(env=lacking)), ("g++", "libstdc++-static"))
        self.configure(env=self.compiler('exec g++ "$@"'))

    def test_an_old_json_library_is_named(self):
        header = self.dir / "include/nlohmann/json.hpp"
        header.parent.mkdir(parents=True)
        header.write_text("#define NLOHMANN_JSON_VERSION_MINOR 6\n")
        message = self.refusal(f"-DCMAKE_PREFIX_PATH={self.dir}")
        self.assertIn(f"3.9 or newer: the one in {self.dir}/include is older", message)

    @unittest.skipUnless(shutil.which("musl-gcc"), "musl-gcc is not installed")
    def test_musl_is_refused(self):
        message = self.refusal(env={"CC": "musl-gcc", "CXX": "musl-gcc"})
        self.assertIn("It does not work on musl", message)
        self.assertEqual(self.packages_in(message), ())
