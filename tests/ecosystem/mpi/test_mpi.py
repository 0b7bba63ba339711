"""Open MPI's segments, when mpirun dies with its ranks."""

from tests.ecosystem.processes import kill_every_process
from tests.support import SHM, SHMWARDEN, Case, in_namespaces, until
from tests.support.seen import names, system_v_objects

SUM = r"""
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char** argv) {
  int rank, sum, *shared;
  MPI_Win window;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &shared, &window);
  *shared = rank + 20;
  MPI_Allreduce(shared, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%d\n", sum), fflush(stdout);
  if (argc > 1) pause();
  MPI_Win_free(&window);
  return MPI_Finalize();
}
"""
MPIRUN = [
    "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "--mca",
    "oob_tcp_if_include",
    "lo",
    "-n",
    "2",
    "./sum",
]


class OpenMpi(Case):
    def killed(self, *launcher):
        result = self.background(*launcher, *MPIRUN, "hold").stdout.readline()
        self.assertTrue(names())
        kill_every_process(self)
        return result

    @in_namespaces()
    def test_two_killed_ranks_leave_nothing(self):
        self.env["TMPDIR"] = str(self.dir)
        self.command("mpicc", "-xc", "-", "-o", "sum", input=SUM)
        self.assertEqual(self.killed(), "41\n")
        print("without shmwarden:", names())
        for name in names():
            (SHM / name).unlink()
        self.assertEqual(self.killed(SHMWARDEN, "run", "--"), "41\n")
        until(lambda: not names() and not system_v_objects(), "the segments to go")
        done = self.cli("run", "--", *MPIRUN)
        self.assertEqual((done.stdout, done.stderr), ("41\n", self.command(*MPIRUN).stderr))
