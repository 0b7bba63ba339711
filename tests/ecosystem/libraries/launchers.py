"""PyTorch under what starts it in real life: torchrun, a notebook's server, and its own builder."""

import os
import subprocess
import sys

from tests.ecosystem.processes import kill_every_process, other_processes
from tests.support import SHM, SHMWARDEN, Case, in_namespaces, until

from .endings import BY_CATALOGUE, isolated
from .job import PIPELINES
from .leftovers import Leftovers

HEADER = "| Case | Without shmwarden | Under `run` |\n|---|---|---|"
RUN = [SHMWARDEN, "run", "--"]
PATIENCE = 180
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
TORCHRUN += ["--master-addr=127.0.0.1", "--master-port=29517", PIPELINES / "ranks.py"]
NOTEBOOK = """
    from jupyter_client import KernelManager
    def run_cell(code):
        client = kernel.client(); client.start_channels(); client.wait_for_ready()
        reply = client.execute("", user_expressions={"it": code}, reply=True)["content"]
        client.stop_channels()
        return reply["user_expressions"]["it"]["data"]["text/plain"]
"""
CELL = (
    'exec(\'import torch; torch.multiprocessing.set_sharing_strategy("file_system"); '
    "held = torch.ones(1 << 20).share_memory_()') or held.sum().item()"
)
BUILD = """
import ctypes
from torch.utils.cpp_extension import load
print(ctypes.CDLL(load("answer", ["answer.cc"], is_python_module=False)).answer())
"""


def tensors():
    return list(SHM.glob("torch_*"))


class Launchers(Case):
    def setUp(self):
        super().setUp()
        (self.dir / "tmp").mkdir()
        self.env.update(TMPDIR=str(self.dir / "tmp"), HOME=str(self.dir), GLOO_SOCKET_IFNAME="lo")
        self.env.pop("XDG_CACHE_HOME", None)

    def leftovers(self):
        return Leftovers(self.dir).of(*BY_CATALOGUE)

    def held_ranks(self, *launcher):
        job = self.background(*launcher, *TORCHRUN, "hold", stderr=subprocess.DEVNULL)
        return job, job.stdout.readline()

    @isolated
    def test_torchrun(self):
        _, result = self.held_ranks()
        kill_every_process(self)
        left = len(self.leftovers())
        self.assertTrue(tensors())
        Leftovers(self.dir).remove()

        self.assertEqual(self.held_ranks(*RUN)[1], result)
        kill_every_process(self)
        until(lambda: not self.leftovers(), "all of it to go")
        self.assertEqual(self.command(*RUN, *TORCHRUN, "finish", timeout=PATIENCE).stdout, result)
        print(f"| torchrun, two gloo ranks, SIGKILL of all | {left} objects left | nothing |")

    @isolated
    def test_kill_tree(self):
        job, _ = self.held_ranks()
        job.kill()
        job.wait()
        ranks = [one for one in other_processes(self).values() if b"ranks.py" in one]
        kill_every_process(self)
        Leftovers(self.dir).remove()

        job, _ = self.held_ranks(SHMWARDEN, "run", "--kill-tree")
        job.kill()
        until(lambda: not other_processes(self) and not self.leftovers(), "all of it to go")
        print(
            f"| SIGKILL of torchrun alone | {len(ranks)} ranks live on | none, with `--kill-tree` |"
        )

    @in_namespaces("8m", timeout=3600)
    def test_full_shm(self):
        def first_du(*launcher):
            job = self.background(
                *launcher, sys.executable, PIPELINES / "hoarder.py", stderr=subprocess.STDOUT
            )
            self.assertIn("No space left", next(line for line in job.stdout if "rror" in line))
            said = self.cli("du").stdout
            kill_every_process(self)
            first_row = said.split("\n\n")[1].splitlines()[1].split()
            self.assertEqual(first_row[0], str(job.pid), said)
            self.assertIn("hoarder.py", " ".join(first_row))
            self.assertIn(str(job.pid), said.rpartition("Next:")[2])
            return f"the first `du` names the main process, with {first_row[4]} MiB"

        case = 'A DataLoader meets "No space left", since its batches are kept'
        print(f"| {case} | {first_du()} | {first_du(*RUN)} |")

    def restart_kernel(self, run):
        server = self.program(NOTEBOOK, run=run)
        server.do("kernel = KernelManager(transport='ipc'); kernel.start_kernel(stdout=-3)")
        server.begin(f"run_cell({CELL!r})", "eval")
        result = server.reply(PATIENCE)
        self.assertTrue(tensors())
        managers = [
            pid for pid, one in other_processes(self).items() if b"torch_shm_manager" in one
        ]
        self.signal(managers, 9)
        server.do("kernel.restart_kernel(now=True)")
        self.assertEqual(server.eval("run_cell('1 + 1')"), "2")
        return result

    @isolated
    def test_jupyter(self):
        result = self.restart_kernel(None)
        left = len(tensors())
        kill_every_process(self)
        Leftovers(self.dir).remove()
        self.assertEqual(self.restart_kernel(()), result)
        until(lambda: not tensors(), "the tensors to go")
        print(f"| A kernel's restart, its manager killed too | {left} tensor left | none |")

    @isolated
    def test_build(self):
        # To open a FIFO holds the compiler up, and so the build, for as long as we like.
        os.mkfifo(self.dir / "gate.h")
        (self.dir / "answer.cc").write_text(
            '#include "gate.h"\nextern "C" int answer() { return 42; }\n'
        )
        self.background(*RUN, sys.executable, "-c", BUILD, stderr=subprocess.DEVNULL)
        with open(self.dir / "gate.h", "w"):
            kill_every_process(self)
        (self.dir / "gate.h").unlink()
        (self.dir / "gate.h").touch()
        self.assertTrue(list(self.dir.glob(".cache/torch_extensions/*/answer/lock")))
        with self.assertRaises(subprocess.TimeoutExpired):
            self.command(sys.executable, "-c", BUILD, timeout=20)
        self.assertEqual(
            self.command(*RUN, sys.executable, "-c", BUILD, timeout=PATIENCE).stdout, "42\n"
        )
        print("| The build after a killed one | waits for the lock | builds |")
