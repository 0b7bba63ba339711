"""Records that wait for a stopped tracker in its socket, while a journal overtakes them."""

import json
import signal

from tests.support import SHM, Case, ProgramError, await_check_up, in_namespaces, keep, leave_inodes
from tests.support.kinds import DEFINITIONS
from tests.support.tracing import held_at_next_receive


class WithNoInodeForAFlag(Case):
    def start(self):
        """Returns a program that owns segment a. Another owns the segment "other"."""
        self.bystander = self.holder("other")
        name = self.segment()
        leave_inodes(0)
        program = self.program(DEFINITIONS).do(
            f"resource_tracker.register('/{name}', 'shared_memory')"
        )
        self.assertEqual(list(SHM.glob(f".shmwarden-*/*/journals/{program.pid}-*")), [])
        await_check_up()
        return program

    def start_and_stop_the_tracker(self):
        program = self.start()
        self.signal(self.trackers(), signal.SIGSTOP)
        return program

    def attach(self):
        return f"SharedMemory({self.name('other')!r}).close()"

    def exec_with_a_journal(self, program):
        leave_inodes(1000)
        program.exec_again().do(f"make({self.name('b')!r})")

    def exec_after(self, step):
        """The new program makes segment b, while the old one's join waits in the socket."""
        program = self.start_and_stop_the_tracker().do(step)
        self.exec_with_a_journal(program)
        self.signal(self.trackers(), signal.SIGCONT)
        self.cli("sweep")
        return program

    def check_that_the_new_program_goes_on(self, program):
        await_check_up()
        program.do(f"make({self.name('c')!r})")
        # A busy program takes a larger journal, which begins with another join.
        program.do("for _ in range(300): consume(make())")
        self.assert_stays(self.name("b"))
        self.assert_stays(self.name("c"))
        program.kill()
        self.assert_goes(self.name("c"))

    @in_namespaces()
    def test_a_keep_that_waits_in_the_socket_across_an_exec_counts(self):
        self.check_that_the_new_program_goes_on(self.exec_after(keep(self.name())))
        self.assert_stays(self.name())

    @in_namespaces()
    def test_a_join_that_waits_there_does_not_end_the_new_program(self):
        self.check_that_the_new_program_goes_on(self.exec_after(self.attach()))

    @in_namespaces()
    def test_nor_does_one_that_the_tracker_had_begun_to_read(self):
        program, tracker = self.start(), self.tracker()
        with held_at_next_receive(tracker, lambda: program.begin(self.attach())):
            program.reply()
            self.exec_with_a_journal(program)
        self.check_that_the_new_program_goes_on(program)

    @in_namespaces()
    def test_what_is_harmless_when_late_puts_nothing_in_doubt(self):
        program = self.start_and_stop_the_tracker().do(self.attach()).do(keep(self.name("none")))
        program.do(f"lib.shmwarden_close(attach('shm', '/{self.name('other')}'))")
        self.signal(self.trackers(), signal.SIGCONT)
        leave_inodes(1000)
        self.cli("sweep")
        self.bystander.kill()
        self.assert_goes(self.name("other"))


class StoppedInsideATurn(Case):
    def test_a_workers_keep_counts_for_a_register_whose_sender_has_since_given_up(self):
        program = self.holder("b").do("resource_tracker.ensure_running(); import socket")
        name, status = self.segment(), self.query("status")
        line = json.dumps({"op": "register", "kind": "shm", "name": name, "lifetime": "job"}) + "\n"
        program.do(f"bare = socket.socket(socket.AF_UNIX); bare.connect({status['socket']!r})")
        self.cli("sweep")
        with held_at_next_receive(status["pid"], lambda: program.do(f"bare.send({line.encode()})")):
            program.do("bare.close()")
            program.do(f"if os.fork() == 0: {keep(name)}; os._exit(0)\nos.wait()")
        program.kill()
        self.assert_goes(self.name("b"))
        self.assert_stays(name)
        self.assertEqual(self.listed(name)["state"], "kept")


class ACallThatTimedOut(Case):
    def check_that_it_does_not_take_a_successor(self, call):
        name, program = self.segment(), self.holder("b").do("import shmwarden")
        self.signal(self.trackers(), signal.SIGSTOP)
        with self.assertRaisesRegex(ProgramError, "TimeoutError"):
            program.do(f"shmwarden.{call}('shm', {name!r})")
        (SHM / name).unlink()
        self.segment()
        self.signal(self.trackers(), signal.SIGCONT)
        self.cli("sweep")
        program.kill()
        self.assert_goes(self.name("b"))
        self.assert_stays(name)

    def test_a_track_does_not_take_a_successor(self):
        self.check_that_it_does_not_take_a_successor("track")

    def test_nor_does_an_adopt(self):
        self.check_that_it_does_not_take_a_successor("adopt")
