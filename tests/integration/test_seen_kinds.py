"""Directories, special files and queues that a run sees, and `--tmpdir`."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.support import (
    NEW_CONTAINER,
    NOBODY,
    SHM,
    SHMWARDEN,
    Case,
    in_namespaces,
    needs_root,
    until,
)
from tests.support.seen import RAW, names, system_v_objects

STAGE = "os.system('cd /dev/shm; mkdir -p data/a; echo x >data/a/f; ln -s f data/a/link')"


class Directories(Case):
    def staged(self, *flags):
        return self.program(run=flags or ["--native"]).do(STAGE)

    def assert_left_whole(self, program):
        program.kill()
        self.assert_stays("data/a/f")
        self.assertEqual(self.listed(SHM / "data")["state"], "left")

    @in_namespaces()
    def test_one_goes_whole_and_has_one_record(self):
        for flags in (["--native"], ["--reclaim", "data"]):
            program = self.staged(*flags).do("os.system('cp -r /usr/include/linux /dev/shm/data')")
            program.do("os.chdir('/dev/shm'); open('data/t', 'w').write('x')")
            program.do("os.rename('data/t', 'data/a/f'); os.chdir('/')")
            self.assertEqual(len(self.query("ls")), 1)
            program.kill()
            self.assert_goes("data")

    @in_namespaces()
    def test_one_that_is_renamed_into_place_goes(self):
        self.staged("--reclaim", "ready").do("os.rename('/dev/shm/data', '/dev/shm/ready')").kill()
        self.assert_goes("ready")

    @in_namespaces()
    def test_a_strangers_file_holds_it_back(self):
        program = self.staged()
        (SHM / "data/a/theirs").touch()
        self.assert_left_whole(program)

    @in_namespaces()
    def test_so_does_another_runs(self):
        program = self.staged()
        self.cli("run", "--native", "touch", SHM / "data/theirs")
        self.assert_left_whole(program)

    @in_namespaces()
    def test_so_does_what_was_made_of_a_strangers_file(self):
        (SHM / "mine").write_text("precious")
        self.assert_left_whole(
            self.staged().do("os.system('cd /dev/shm; mv mine data; gzip data/mine')")
        )

    @in_namespaces()
    def test_so_does_what_keep_names(self):
        program = self.staged("--native", "--keep", "/dev/shm/data/**/*.ckpt")
        program.do(
            "open('/dev/shm/data/t', 'x'); os.rename('/dev/shm/data/t', '/dev/shm/data/a/1.ckpt')"
        )
        self.assert_left_whole(program)

    def test_what_keep_names_holds_back_a_registered_one_whenever_it_was_made(self):
        track = f"{SHMWARDEN} track dir $PWD/$0 --pid $$"
        for name, script in {
            "before": f"mkdir -p $0/a; echo > $0/a/1.ckpt; {track}",
            "after": f"mkdir -p $0/a; echo > 0.ckpt; {track}; echo > $0/a/1.ckpt",
            "neither": f"mkdir -p $0/a; {track}; echo > $0/a/1.log",
        }.items():
            self.cli("run", "--keep", "**/*.ckpt", "--", "sh", "-c", script, name)
        self.assert_goes(self.dir / "neither")
        self.assert_stays(self.dir / "before/a/1.ckpt")
        self.assert_stays(self.dir / "after/a/1.ckpt")
        self.assertIsNone(self.listed(self.dir / "0.ckpt"))

    @in_namespaces()
    def test_a_keep_holds_it_back_through_a_rename(self):
        keeps = [
            "import shmwarden; shmwarden.keep('file', '/dev/shm/data/a/f')",
            f"os.system('{SHMWARDEN} keep /dev/shm/data/a/f')",
            "",
        ]
        for number, code in enumerate(keeps):
            program = self.staged("--native", "--keep", "/dev/shm/2/a/f").do(code)
            program.do(f"os.rename('/dev/shm/data', '/dev/shm/{number}')").kill()
            self.assert_stays(f"{number}/a/f")

    @in_namespaces()
    def test_a_create_in_it_gets_the_lowest_descriptor(self):
        create = "os.open('/dev/shm/data/log', os.O_CREAT)"
        self.assertEqual(self.staged().eval(f"os.close(2) or {create}"), 2)

    @in_namespaces()
    def test_it_waits_for_a_reader(self):
        program = self.staged()
        with open(SHM / "data/a/f"):
            program.kill()
            self.assert_stays("data/a/f")
        self.assert_goes("data")

    @in_namespaces(shm_size="2m")
    def test_one_that_has_filled_the_disk_goes(self):
        fill = "mkdir data; for i in $(seq 999); do echo x >data/$i; done 2>&-; kill -9 $$"
        self.cli("run", "--native", "sh", "-c", fill, cwd=SHM, check=False)
        self.assert_goes("data")


class OtherKinds(Case):
    @in_namespaces()
    def test_fifos_links_sockets_and_queues_go_under_native(self):
        (self.dir / "target").write_text("mine")
        program = self.program(RAW, run=["--native"]).do(f"""
            import socket
            os.mkfifo("/dev/shm/fifo"); os.symlink("{self.dir}/target", "/dev/shm/link")
            server = socket.socket(socket.AF_UNIX); server.bind("/dev/shm/socket")
            c.mq_open(b"/queue", os.O_CREAT, 0o600, None); c.msgget(7, 0o1600); c.msgget(0, 0o600)
        """)
        self.assertEqual(len(self.query("ls")), 6)
        program.kill()
        self.cli("sweep")
        self.assertEqual((names(), system_v_objects(), len(self.query("history"))), ([], [], 6))
        self.assertEqual((self.dir / "target").read_text(), "mine")

    @in_namespaces()
    def test_a_fifo_and_a_socket_wait_for_their_users(self):
        with socket.socket(socket.AF_UNIX) as server:
            bind = f"import os, socket; socket.socket(fileno={server.fileno()}).bind('socket'); "
            bind += "os.mkfifo('fifo')"
            program = self.background(
                SHMWARDEN,
                "run",
                "--native",
                sys.executable,
                "-c",
                f"{bind}; print(flush=True); input()",
                cwd=SHM,
                pass_fds=[server.fileno()],
            )
            program.stdout.readline()
            fifo = os.open(SHM / "fifo", os.O_RDWR)
            program.kill()
            program.wait()
            self.cli("sweep")
            self.assertEqual(names(), ["fifo", "socket"])
            os.close(fifo)
        until(lambda: not names(), "both to go")

    @in_namespaces()
    def test_a_restarted_container_finds_its_socket_gone(self):
        bind = (
            "import socket; server = socket.socket(socket.AF_UNIX); server.bind('/dev/shm/socket')"
        )
        for _ in range(2):
            pod = self.program(run=["--native"], prefix=NEW_CONTAINER).do(bind)
            (first,) = Path(f"/proc/{pod.pid}/task/{pod.pid}/children").read_text().split()
            self.signal([int(first)], 9)
            pod.process.wait()

    @needs_root
    @in_namespaces()
    def test_a_set_that_root_gives_to_its_workers_goes(self):
        self.program(RAW, run=["--native"]).do(f"""
            set, facts = c.semget(0, 1, 0o600), (ctypes.c_uint * 64)()
            c.semctl(set, 0, 2, facts); facts[1] = {NOBODY}
            assert c.semctl(set, 0, 1, facts) == 0
        """).kill()
        until(lambda: not system_v_objects(), "the set to go")

    @in_namespaces()
    def test_dev_shm_can_be_a_link(self):
        real = self.dir / "memory"
        real.mkdir()
        script = f"""
            mount -t tmpfs tmpfs {real}; mount --rbind /dev dev; mount -t tmpfs tmpfs /dev
            ln -s {self.dir}/dev/null /dev/null; ln -s {real} /dev/shm
            {SHMWARDEN} run --native --keep k sh -c 'cd /dev/shm; touch a k /dev/shm/b {real}/c
                mkdir d; echo x >d/f; mkfifo /dev/shm/p'
            {SHMWARDEN} run touch /dev/shm/torch_1_2_3 /dev/shm/left
            {SHMWARDEN} sweep; ls /dev/shm/; {SHMWARDEN} why left; {SHMWARDEN} stop >/dev/null
        """
        (self.dir / "dev").mkdir()
        lines = self.command("unshare", "--mount", "sh", "-ec", script).stdout.splitlines()
        self.assertEqual(lines[:2], ["k", "left"])
        self.assertIn("touch", lines[3])


class Tmpdir(Case):
    def test_it_goes_with_the_last_process_whatever_is_in_it(self):
        program = self.program("import subprocess, tempfile", run=["--tmpdir"])
        place = Path(program.eval("tempfile.gettempdir()"))
        program.do("tempfile.mkdtemp(); manager = mp.get_context('spawn').Manager()")
        subprocess.run(["touch", place / "unseen"], check=True)
        program.kill()
        self.assert_stays(place / "unseen")
        program.close()
        self.assert_goes(place)

    def test_it_is_short_enough_for_a_socket(self):
        long = self.dir / ("x" * 80)
        long.mkdir()
        done = self.cli("run", "--tmpdir", "printenv", "TMPDIR", env={"TMPDIR": str(long)})
        self.assertLessEqual(len(done.stdout), 62)
        self.assert_goes(done.stdout.strip())

    def test_what_is_kept_in_it_holds_it_back(self):
        script = "echo x >$TMPDIR/model.ckpt; echo $TMPDIR/model.ckpt"
        flags = ["--tmpdir", "--keep", "**/*.ckpt"]
        done = self.cli("run", *flags, "sh", "-c", script, env={"TMPDIR": str(self.dir)})
        self.assert_stays(done.stdout.strip())
