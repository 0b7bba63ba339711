"""run --native, on programs that know nothing of shmwarden."""

import os
import shutil
import signal
import sys
import venv
from pathlib import Path

from tests.support import BUILD, SHM, SHMWARDEN, Case, in_namespaces, until

LIBC = """
    import ctypes, tempfile
    c = ctypes.CDLL(None, use_errno=True)
    c.sem_open.restype = c.fopen.restype = ctypes.c_void_p
    CREATE = os.O_CREAT | os.O_RDWR
"""
CREATE_ALL = """
    c.shm_open(b"/shm", CREATE, 0o600); c.sem_open(b"/sem", CREATE, 0o600, 1)
    c.shmget(77, 4096, 0o1600); c.semget(77, 2, 0o1600)
    os.open("/dev/shm/open", CREATE); c.fopen(b"/dev/shm/stream", b"a")
    open("elsewhere", "a"); os.chdir("/dev/shm"); open("relative", "a")
    os.open("at", CREATE, dir_fd=os.open("/dev/shm", os.O_RDONLY))
"""
ODD_CALLS = """
    def call(function, *arguments):
        ctypes.set_errno(1234)
        result = function(*arguments)
        return [result is None or result < 0, ctypes.get_errno()]
    def descriptor(fd):
        import fcntl
        return [os.get_inheritable(fd), fcntl.fcntl(fd, fcntl.F_GETFL), os.fstat(fd).st_mode]
    def odd_calls():
        os.symlink("/dev/shm/target", "/dev/shm/link")
        return [
            call(c.shm_open, b"/a/b", CREATE, 0o600), call(c.shm_open, b"/absent", 0, 0),
            descriptor(c.shm_open(b"/new", CREATE, 0o640)), call(c.shm_open, b"/new", CREATE, 0),
            call(c.shm_open, b"/new", CREATE | os.O_EXCL, 0), call(c.shm_unlink, b"/absent"),
            descriptor(c.open(b"/dev/shm/f", CREATE | os.O_APPEND, 0o666)),
            call(c.open, b"/dev/shm/g", CREATE, 0o600), call(c.open, b"/dev/shm/no/f", CREATE, 0),
            call(c.open, b"/dev/shm/link", CREATE, 0o600), call(c.open, None, CREATE, 0),
            call(c.fopen, b"/dev/shm/f", b"wx"), call(c.fopen, b"/dev/shm/f", b"w"),
            call(c.sem_open, b"/s", CREATE, 0o600, -1), call(c.sem_open, b"/absent", 0),
            call(c.shmget, 5, 0, 0o1600), call(c.shmget, 5, 9, 0o1600),
            call(c.shmget, 5, 9, 0o3600),
            call(c.shmget, 5, 1 << 20, 0o1600), call(c.shmctl, c.shmget(5, 0, 0), 0, None),
            call(c.shmctl, -1, 0, None), call(c.semget, 5, -1, 0o1600),
            call(c.rename, b"/dev/shm/f", b"/dev/shm/h"),
            call(c.rename, b"/dev/shm/f", b"/dev/shm/h"),
            call(c.link, b"/dev/shm/h", b"/dev/shm/g"), call(c.unlink, b"/dev/shm/h"),
        ]
"""


def everything():
    sysv = [Path("/proc/sysvipc", kind).read_text().splitlines()[1:] for kind in ("shm", "sem")]
    return sorted(path.name for path in SHM.glob("[!.]*")) + ["sysv"] * sum(map(len, sysv))


class Preload(Case):
    def native(self, code, *flags):
        return self.program(LIBC, run=["--native", *flags]).do(code)

    @in_namespaces()
    def test_every_kind_of_create_is_told_from_an_attach_and_reclaimed(self):
        creator = self.native(CREATE_ALL)
        made = everything()
        self.assertEqual(len(made), 8)
        self.native(CREATE_ALL).kill()
        self.cli("sweep")
        self.assertEqual(everything(), made)
        creator.do("c.shmget(0, 9, 0o600); c.mkstemp(ctypes.create_string_buffer(b'tXXXXXX'))")
        self.assertEqual(len(everything()), 10)
        creator.kill()
        until(lambda: not everything(), "all of it to go")

    @in_namespaces()
    def test_ipcmk_leaks_without_it_and_not_with_it(self):
        script = ["sh", "-c", "ipcmk -M 1M && ipcmk -S 2 && kill -9 $$"]
        self.cli("run", "--native", "--", *script, check=False)
        until(lambda: not everything(), "both to go")
        self.assertEqual(len(self.query("history")), 2)
        self.command(*script, check=False)
        self.assertEqual(everything(), ["sysv", "sysv"])

    @in_namespaces()
    def test_results_and_errno_are_the_c_librarys(self):
        native = self.program(LIBC + ODD_CALLS, run=["--native"])
        results = native.eval("odd_calls()")
        native.kill()
        self.cli("sweep")
        for path in SHM.glob("[!.]*"):
            path.unlink()
        self.assertEqual(results, self.program(LIBC + ODD_CALLS, run=None).eval("odd_calls()"))

    def test_the_whole_tree_is_one_job(self):
        main = self.native(f"import subprocess; subprocess.run('>{SHM / self.name()}', shell=True)")
        # It has none of the job's descriptors, and never speaks to the tracker.
        daemon = main.eval("subprocess.Popen(['sleep', '600'], close_fds=True).pid")
        main.kill()
        self.assert_stays(self.name())
        self.signal([daemon], signal.SIGKILL)
        self.assert_goes(self.name())

    @in_namespaces()
    def test_a_rename_carries_ownership_and_never_makes_it(self):
        (SHM / "strangers").touch()
        (SHM / "door").symlink_to(self.dir)
        self.native(f"""
            os.chdir("/dev/shm")
            for name in ("draft", "result", "removed", "door/through", "../..{self.dir}/around"):
                open(name, "w").close()
            os.rename("draft", "final"); os.rename("strangers", "moved"); os.unlink("removed")
            import shutil; shutil.move("result", "{self.dir}")
        """).kill()
        self.assertEqual([row["name"] for row in self.query("history")], ["/final"])
        self.assertEqual(everything(), ["door", "moved"])
        self.assertLessEqual({"result", "through", "around"}, set(os.listdir(self.dir)))

    def test_files_adds_only_new_files_that_match(self):
        (self.dir / "old.lock").touch()
        (self.dir / "deeper").mkdir()
        names = ["new.lock", "old.lock", "data.txt", "deeper/other.lock", "saved.lock"]
        program = self.native(f"for name in {names}: open(name, 'a')", "--files", "*.lock")
        program.do("open('draft', 'x'); os.link('draft', 'linked.lock')")
        program.do("os.rename('saved.lock', 'saved')").kill()
        removed = {Path(row["name"]).name for row in self.query("history")}
        self.assertEqual(removed, {"new.lock", "linked.lock"})

    def test_it_works_together_with_the_shim(self):
        main = self.native(f"make({self.name()!r}); c.shm_open(b'{self.name('c')}', CREATE, 0o600)")
        main.do("with mp.get_context('spawn').Pool(1) as pool: consume(pool.apply(make))")
        code = f"from multiprocessing.shared_memory import *; SharedMemory({self.name()!r})"
        main.do(
            f"import subprocess; subprocess.run([{sys.executable!r}, '-c', {code!r}], check=True)"
        )
        self.assert_stays(self.name())
        self.assertEqual(main.finish(), "")
        self.assert_goes(self.name())
        self.assert_goes(self.name("c"))

    def check_a_shim_with_a_library_of_its_own(self, first):
        """As a wheel's: another file, which the loader does not know by the usual name."""
        package = shutil.copytree(BUILD / "python/shmwarden", self.dir / "site/shmwarden")
        library = package / "libshmwarden.so"
        library.write_bytes(
            library.read_bytes().replace(b"libshmwarden.so.0", b"libshmwarden.so.X")
        )
        # A .pth file loads the environment's package before `run` can load its own.
        venv.create(self.dir / "venv")
        site = next((self.dir / "venv").glob("lib/*/site-packages"))
        (site / "a.pth").write_text(f"import os; {first}\n{package.parent}\nimport shmwarden\n")
        script = f"""
from multiprocessing.shared_memory import SharedMemory
SharedMemory({self.name("a" * 100)!r}, True, 9)
assert {str(library)!r} in open("/proc/self/maps").read()
"""
        # The second would find the name taken if the first had only been seen to make it.
        twice = '"$0" -c "$1" && "$2" sweep && "$0" -c "$1"'
        python = self.dir / "venv/bin/python"
        self.cli("run", "--native", "--", "sh", "-c", twice, python, script, SHMWARDEN)
        self.assert_goes(self.name("a" * 100))

    def test_what_a_shim_from_another_installation_makes_is_registered_and_not_seen(self):
        self.check_a_shim_with_a_library_of_its_own("pass")

    def test_so_it_is_after_the_runs_own_library_has_been_loaded(self):
        self.check_a_shim_with_a_library_of_its_own(
            f"open('{SHM / self.name()}' + str(os.getpid()), 'x')"
        )
