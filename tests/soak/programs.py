"""The Python programs that the soak drives."""

BYSTANDERS = [f"live-{number}" for number in range(4)]

# On a full /dev/shm a touch of a mapping raises SIGBUS, whereas a write only fails. These never
# touch one, so a SIGBUS is always shmwarden's fault.
_WITHOUT_SIGBUS = """
    import contextlib, errno

    @contextlib.contextmanager
    def room_or_not():
        try: yield
        except OSError as error:
            if error.errno != errno.ENOSPC: raise

    def make(name=None):
        segment = SharedMemory(name, create=True, size=4096)
        with room_or_not(): os.pwrite(segment._fd, b"*", 0)
        segment.close()
        return segment.name

    def consume(name):
        segment = SharedMemory(name)
        segment.close()
        segment.unlink()
"""

# Each victim is a fork of this program, which itself creates nothing and so has no tracker.
VICTIMS = f"""{_WITHOUT_SIGBUS}
    import multiprocessing.synchronize, random, traceback
    spawn = mp.get_context("spawn")

    def fork_daemon(closes):
        settled, settling = os.pipe()
        pid = os.fork()
        if pid == 0:
            os.setsid()
            os.closerange(0, 1024) if closes else os.close(settling)
            while True: signal.pause()
        os.close(settling)
        os.read(settled, 1)  # Until it has a session of its own, a group's kill would take it too.
        return pid

    def work(reused, report, unregistered=None, for_daemon=None, closes=False):
        make(reused)
        daemon = 0
        if unregistered:
            resource_tracker.unregister("/" + make(unregistered), "shared_memory")
        if for_daemon:
            make(for_daemon)
            daemon = fork_daemon(closes)
        os.write(report, b"%d %d" % (resource_tracker._resource_tracker._pid or 0, daemon))
        held = []
        while True:
            act = random.randrange(6)
            with room_or_not():
                if act == 0: held.append(spawn.Lock())
                if act == 1: spawn.Lock()
            if act == 2: make()
            if act == 3: consume(make())
            with contextlib.suppress(FileNotFoundError, FileExistsError):
                if act == 4: SharedMemory(random.choice({BYSTANDERS})).close()
                if act == 5: make("stranger")

    def victim(reused, **extras):
        ready, report = os.pipe()
        pid = os.fork()
        if pid == 0:
            os.setsid()
            try: work(reused, report, **extras)
            except BaseException: traceback.print_exc()
            finally: os._exit(1)
        os.close(report)
        with open(ready, "rb", 0) as pipe:
            return pid, *map(int, pipe.read(40).split())
"""

BYSTANDER = f"""{_WITHOUT_SIGBUS}
    import threading
    lost = []
    def churn():
        while True:
            segment = SharedMemory(f"live-churn-{{os.getpid()}}", True, 9)
            time.sleep(0.01)
            try: segment.unlink()
            except FileNotFoundError: lost.append(1)
    churner = threading.Thread(target=churn, daemon=True)
"""
