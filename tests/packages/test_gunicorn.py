"""gunicorn forks its workers itself, and replaces them while its master lives."""

import http.client
import socket
import sys

from tests.support import SHMWARDEN, Case, is_running, until

APPLICATION = """
import os
from multiprocessing.shared_memory import SharedMemory
weights = SharedMemory(os.environ["WEIGHTS"])

def application(request, respond):
    SharedMemory(request["PATH_INFO"][1:], create=True, size=64)
    respond("200 OK", [])
    return [b"%d" % os.getpid()]
"""


class Gunicorn(Case):
    def test_a_recycled_workers_result_lasts_as_long_as_a_master_that_has_only_attached(self):
        (self.dir / "server.py").write_text(APPLICATION)
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        flags = ["--preload", "--max-requests=1", f"--bind=fd://{listener.fileno()}"]
        master = self.background(
            *(SHMWARDEN, "run", "--", sys.executable, "-m", "gunicorn", *flags),
            *("--log-level=error", "server:application"),
            env={"WEIGHTS": self.segment("weights"), "HOME": str(self.dir)},
            pass_fds=[listener.fileno()],
        )
        connection = http.client.HTTPConnection(*listener.getsockname(), timeout=30)
        self.addCleanup(connection.close)
        connection.request("GET", f"/{self.name()}")
        worker = int(connection.getresponse().read())
        until(lambda: not is_running(worker), "the worker to be recycled")
        self.assert_stays(self.name())
        master.terminate()
        self.assert_goes(self.name())
        self.assert_stays(self.name("weights"))
