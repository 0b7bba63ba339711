"""The preload library changes nothing else, and follows a run wherever it fits."""

import re
import shutil
import sys

from tests.support import BIN, BUILD, SHM, in_namespaces
from tests.support.unchanged import SOURCE, Unchanged

OWN_OPTIONS = 'const char* __asan_default_options(void) { return "verbosity=0"; }'


class Programs(Unchanged):
    def test_an_ordinary_one(self):
        program = self.compile()
        self.assert_same_by_every_route(program)
        self.assertTrue(self.is_seen("bash", "-c", f'exec dash -c "{program} $0"'))

    def test_a_static_one(self):
        self.assert_same_by_every_route(self.compile("-static"))

    def test_a_setuid_one(self):
        program = self.compile()
        program.chmod(0o4755)
        self.assert_same_by_every_route(program)
        self.assertFalse(self.is_seen(program))

    def test_one_with_another_loader(self):
        own = re.search(r"interpreter: (.*)\]", self.command("readelf", "-l", "/bin/sh").stdout)[1]
        program = self.compile(f"-Wl,--dynamic-linker={shutil.copy(own, self.dir)}")
        self.assert_same_by_every_route(program)
        self.assertFalse(self.is_seen(program))

    def test_sanitized_ones(self):
        self.assert_same_by_every_route(
            self.compile("-fsanitize=address", source=SOURCE + OWN_OPTIONS)
        )
        for sanitizer in ("address", "leak", "undefined"):
            self.assert_same(self.compile(f"-fsanitize={sanitizer}"), SHM / self.name())

    def test_one_that_cannot_be_run(self):
        (self.dir / "text").write_text("echo no first line\n")
        (self.dir / "loop").write_text(f"#!{self.dir}/loop\n")
        for name in ("text", "loop"):
            (self.dir / name).chmod(0o755)
        for name in ("./text", "./loop", "./absent", ".", "/dev/null"):
            self.assert_same("env", name)

    @in_namespaces()
    def test_one_in_a_root_without_the_library(self):
        (self.dir / "root").mkdir()
        script = """
            for top in usr lib lib64 bin; do
                [ -e /$top ] && mkdir -p root/$top && mount --rbind /$top root/$top
            done
            chroot root sh -c 'env true; exit 7'
        """
        self.assertEqual(self.assert_same("unshare", "--mount", "sh", "-c", script), (7, "", ""))


class Calls(Unchanged):
    def test_every_way_to_start_a_program_is_followed(self):
        for way in ("vfork", "system", "popen", "execlp", "execle", "fexecve", "spawn"):
            with self.subTest(way):
                self.assert_same(BIN / "odd_caller", way, SHM / self.name())
                self.assertTrue(self.is_seen(BIN / "odd_caller", way))

    def test_a_signal_handler_can_create_and_unlink(self):
        for way in ("handler", "nodefer"):
            self.assertEqual(self.assert_same(BIN / "odd_caller", way, SHM / self.name())[0], 0)
        self.assertTrue(self.is_seen(BIN / "odd_caller", "blocked"))
        self.assertTrue(self.is_seen(BIN / "odd_caller", "beside"))

    def test_native_sees_the_segment_that_a_handler_makes(self):
        self.cli("run", "--native", "--", BIN / "odd_caller", "segment", SHM / self.name())
        self.cli("sweep")
        self.assertEqual([row["name"] for row in self.query("history")], [f"/{self.name()}"])

    def test_a_program_can_put_itself_in_a_sandbox(self):
        self.assertEqual(self.assert_same(BIN / "odd_caller", "sandbox", SHM / self.name())[0], 0)

    def test_a_wrapper_leaves_dlerror_alone(self):
        self.assertIn(
            "no-such", self.assert_same(BIN / "odd_caller", "dlerror", SHM / self.name())[1]
        )

    def test_the_library_needs_only_the_c_librarys_oldest_symbols(self):
        needs = self.command("nm", "-Du", BUILD / "lib/libshmwarden-preload.so").stdout
        self.assertLessEqual(
            set(re.findall(r"@(\S+)", needs)), {"GLIBC_2.2.5", "GLIBC_2.4", "GLIBC_2.17"}
        )


class Environment(Unchanged):
    def test_a_program_finds_no_trace_in_ld_preload_or_its_descriptors(self):
        show = [
            "sh",
            "-c",
            "printenv LD_PRELOAD; ls /proc/self/fd; env -i env; ldd /bin/true | wc -l",
        ]
        for own in ({}, {"LD_PRELOAD": ""}, {"LD_PRELOAD": "libm.so.6"}):
            self.assert_same(*show, modes=[[]], env=own)
            self.assert_same(
                sys.executable, "-c", f"import os; os.system({show[2]!r})", modes=[[]], env=own
            )

    def test_a_scripts_own_ld_preload_leaves_native_on(self):
        script = f"export LD_PRELOAD=libm.so.6; sh -c 'touch {SHM / self.name()}; echo $LD_PRELOAD'"
        self.assertEqual(self.cli("run", "--native", "sh", "-c", script).stdout, "libm.so.6\n")
        self.assertEqual([row["name"] for row in self.query("history")], [f"/{self.name()}"])

    def test_a_scripts_own_pythonpath_leaves_the_shim_on(self):
        (self.dir / "sitecustomize.py").write_text("print('mine')")
        code = "import sys; print('shmwarden._hook' in sys.modules)"
        for path in (".", ".:$PYTHONPATH"):
            script = f'PYTHONPATH={path} {sys.executable} -c "{code}"'
            self.assertEqual(self.cli("run", "sh", "-c", script).stdout, "mine\nTrue\n")
        off = self.cli("run", "sh", "-c", "SHMWARDEN=0 PYTHONPATH=. printenv PYTHONPATH")
        self.assertEqual(off.stdout, ".\n")
