"""What goes wrong with the machine during a batch of kills."""

import contextlib
import errno
import itertools
import os
import random
import signal
import tempfile
import threading
import time

from tests.support import SHM

BATCH = 50


class Calm:
    """Trackers are killed, but nothing harms their records."""

    name = "calm"
    harms_state = False
    destroys_records = False
    kills_trackers = True

    def __init__(self, case, counts):
        self.case, self.counts = case, counts

    def around_kill(self, number):
        return contextlib.nullcontext()

    def close(self):
        pass


class Fault(Calm):
    harms_state = True

    def __init__(self, case, counts, kills_trackers):
        super().__init__(case, counts)
        self.kills_trackers = kills_trackers
        self.destroys_records = kills_trackers
        self.name += " and tracker kills" if kills_trackers else ""

    @contextlib.contextmanager
    def meanwhile(self, action):
        """Acts at any instant of a victim's life, from before its start to after its death."""
        errors = []

        def act():
            time.sleep(random.uniform(0, 0.012))
            try:
                action()
            except Exception as error:
                errors.append(error)

        thread = threading.Thread(target=act)
        thread.start()
        try:
            yield
        finally:
            thread.join()
        if errors:
            raise errors[0]


class Wipes(Fault):
    name = "wipes"

    def __init__(self, *arguments, victims=2):
        super().__init__(*arguments)
        # A new client's journal can go before the tracker has opened it.
        self.destroys_records = True
        self._when = random.sample(range(BATCH), victims)

    def around_kill(self, number):
        return self.meanwhile(self._wipe) if number in self._when else contextlib.nullcontext()

    def _wipe(self):
        # It may fail, since the tracker writes the directory again while rm empties it.
        self.case.command("rm", "-rf", self.case.env["SHMWARDEN_DIR"], check=False)
        self.counts["wipes"] += 1
        if self.kills_trackers:
            time.sleep(random.choice([0, random.uniform(0, 0.01)]))
            trackers = self.case.trackers()
            self.case.signal(trackers, signal.SIGSTOP)
            self.case.signal(trackers, signal.SIGKILL)
            self.counts["wipes followed by a kill of tracker and supervisor"] += 1


class Fill(Fault):
    name = "a fill"

    def __init__(self, *arguments, victims=15):
        super().__init__(*arguments)
        first = random.randrange(BATCH - victims)
        self._when = range(first, first + victims)
        self._filler = tempfile.TemporaryFile(dir=SHM)  # noqa: SIM115

    def around_kill(self, number):
        if number == self._when.stop:
            self.close()
        # Each removal makes room, so /dev/shm is filled again for every victim.
        return self.meanwhile(self._fill) if number in self._when else contextlib.nullcontext()

    def _fill(self):
        descriptor = self._filler.fileno()
        while free := (room := os.statvfs(SHM)).f_bavail:
            try:
                # Asking for all of it would fail as a whole whenever a client took a page first.
                size = (free + 1) // 2 * room.f_frsize
                os.posix_fallocate(descriptor, os.fstat(descriptor).st_size, size)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
        self.counts["times that /dev/shm was full"] += 1

    def close(self):
        self._filler.close()


def schedule(case, counts):
    """Yields what befalls each batch. Every twenty batches have each fault once."""
    deck = [*itertools.product([Wipes, Fill], [False, True]), *[(Calm,)] * 16]
    while True:
        random.shuffle(deck)
        for kind, *arguments in deck:
            yield kind(case, counts, *arguments)


def storm(case, counts):
    """A fault for most victims, which finds the races that `schedule` meets once in a long run."""
    for kind in itertools.cycle([Wipes, Fill, Fill]):
        yield kind(case, counts, True, victims=40)
