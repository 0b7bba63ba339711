"""One greedy client is refused, and the others are still served."""

import contextlib
import os
import re
import resource
from pathlib import Path

from tests.support import BIN, SHM, SHMWARDEN, Case, Client, in_namespaces, until


def memory_kib(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


class Limits(Case):
    def assert_healthy(self):
        self.assertLess(memory_kib(self.connect().must("hello")["pid"], "VmHWM"), 64 << 10)

    def test_an_endless_line_is_refused_and_skipped(self):
        client = self.connect()
        for _ in range(100):
            client.socket.sendall(b"x" * (1 << 20))
        self.assertEqual(client.read()["error"]["code"], "limit")
        client.socket.sendall(b"\n")
        client.must("hello")
        self.assert_healthy()

    def test_deep_nesting_is_refused(self):
        client = self.connect()
        client.socket.sendall(b"[" * 50_000 + b"\n")
        self.assertIn("nests", client.read()["error"]["message"])
        client.must("hello")

    def test_a_client_that_never_reads_is_cut_off_and_told_why(self):
        client = self.connect()
        with self.assertRaises(BrokenPipeError):
            for _ in range(10_000):
                client.socket.sendall(b'{"id":1,"op":"hello"}\n' * 1000)
        self.assert_healthy()
        self.assertIn("unread", list(iter(client.read, None))[-1]["error"]["message"])

    def test_connections_past_the_limit_are_refused(self):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.cli("sweep")
        path = self.scope() / "socket"
        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(contextlib.closing(Client(path))) for _ in range(1025)]
            self.assertEqual(clients[-1].read()["error"]["code"], "limit")
            clients[0].must("hello")
            self.assertTrue(self.query("status")["running"])

    @in_namespaces()
    def test_resources_past_the_limit_are_refused_and_queries_page_through_the_rest(self):
        client = self.connect()
        for number in range(120_001):
            os.close(os.open(SHM / str(number), os.O_CREAT))
        lines = (f'{{"op":"register","kind":"shm","name":"{n}"}}\n' for n in range(120_000))
        client.socket.sendall("".join(lines).encode())
        self.assertEqual(
            client.ask("register", kind="shm", name="120000")["error"]["code"], "limit"
        )
        self.holder().finish()
        self.assert_goes(self.name())
        self.assertEqual(len(self.query("ls")), 120_000)
        self.assertEqual(self.query("du")["tracked"]["objects"], 120_000)
        self.assertEqual(self.query("why", "119999")["resource"]["owner"]["pid"], os.getpid())
        self.assert_healthy()

    def test_a_create_past_the_limit_puts_nothing_else_in_doubt(self):
        program = self.holder(env={"SHMWARDEN_TRANSPORT": "socket"})
        program.do("import contextlib, itertools, shmwarden")
        program.do("""for depth in 15, 0:
            place = os.getcwd() + ('/' + 'x' * 200) * depth
            os.makedirs(place, exist_ok=True)
            with contextlib.suppress(OSError):
                for n in itertools.count():
                    open(f'{place}/{n}', 'x').close()
                    shmwarden.track('file', f'{place}/{n}')""")
        program.do(f"make({self.name('b' * 200)!r})")
        self.assertNotIn(self.name("b" * 200), str(self.query("ls")))
        program.kill()
        self.assert_goes(self.name())

    def test_a_thousand_programs_leave_nothing_behind(self):
        tracker = self.connect().must("hello")["pid"]
        descriptors = len(os.listdir(f"/proc/{tracker}/fd"))
        loop = 'for n in $(seq 1000); do "$0" run --native -- "$1" "$2" </dev/null || exit; done'
        self.command("sh", "-c", loop, SHMWARDEN, BIN / "frames", self.name(), timeout=200)
        self.assertEqual(len(self.query("history")), 1000)
        self.assertEqual(list(self.scope().glob("jo*s/*")), [])
        until(lambda: len(os.listdir(f"/proc/{tracker}/fd")) <= descriptors, "descriptors to close")
        self.assertLess(memory_kib(tracker, "VmRSS"), 10_000)
