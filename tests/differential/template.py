"""A program of the differential test. It prints what each of its steps did, as a line of JSON.

    python program.py                                 under the stock tracker
    shmwarden run -- python program.py shmwarden      the argument is the command that sweeps

The first process is the conductor. It never imports multiprocessing, so it is in no job. It sends
each step to an actor, and waits until all that follows from the step has happened.
"""

import json
import os
import signal
import socket
import sys
import time
import warnings
from contextlib import suppress

# Each is [actor, action, argument, ...]. A step whose actor does not exist does nothing.
STEPS = []

PATIENCE = 30
SHM = "/dev/shm"
PLACE = "DIFFERENTIAL_PLACE"  # A directory, whose name also starts the name of every object.


def tag():
    return os.path.basename(os.environ[PLACE])


def send(line, message):
    line.sendall(json.dumps(message).encode())


def receive(line):
    """The next message, or None if the other end has gone."""
    data = line.recv(1 << 16)
    return json.loads(data) if data else None


def new_socket():
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def command_for(name):
    return [sys.executable, os.path.abspath(__file__), "--actor", name]


def context(method):
    import multiprocessing

    multiprocessing.current_process()._config["semprefix"] = f"/{tag()}"
    return multiprocessing.get_context(method)


def libc():
    import ctypes

    return ctypes.PyDLL(None)


def stock_tracker():
    """The inode of this process's pipe to a stock tracker, which all who share it have."""
    module = sys.modules.get("multiprocessing.resource_tracker")
    fd = module and module._resource_tracker._fd
    with suppress(OSError, TypeError):
        return os.fstat(fd).st_ino


class Actor:
    """This process's part. The methods from `create` on are the actions."""

    def __init__(self):
        self.line = None
        self.segments, self.opened, self.locks, self.helpers = {}, set(), {}, {}
        self.inherited = []
        self.then = None  # What to do once the step has been answered.

    def connect(self):
        self.line = new_socket()
        self.line.connect(f"{os.environ[PLACE]}/socket")

    def obey(self):
        warnings.filterwarnings("ignore", ".*multi-threaded.*", DeprecationWarning)
        send(self.line, "ready")
        while step := receive(self.line):
            send(self.line, self.perform(*step))
            then, self.then = self.then, None
            if then and then() == "return":
                return

    def perform(self, number, action, *arguments):
        self.number = number
        try:
            reply = getattr(self, action)(*arguments)
        except Exception as error:
            reply = {"outcome": type(error).__name__}
        return {"outcome": "ok", "tracker": stock_tracker(), **(reply or {})}

    def become_child(self):
        """A fork must not stop its parent's workers, or speak on its parent's line."""
        self.inherited.append(self.helpers)
        self.opened, self.helpers = set(), {}
        if "multiprocessing" in sys.modules:
            sys.modules["multiprocessing"].process._children.clear()
        self.line.close()
        self.connect()

    def open(self, name, **how):
        from multiprocessing.shared_memory import SharedMemory

        segment = self.segments[name] = SharedMemory(f"{tag()}-{name}", **how)
        self.opened.add(name)
        return segment

    def create(self, name):
        segment = self.open(name, create=True, size=64)
        segment.buf[0] = self.number
        segment.close()

    def attach(self, name):
        self.open(name).close()

    def unlink(self, name):
        self.segments.pop(name).unlink()

    def unregister(self, name):
        from multiprocessing import resource_tracker

        self.opened.remove(name)
        resource_tracker.unregister(f"/{tag()}-{name}", "shared_memory")

    def lock(self, name, kind, method):
        self.locks[name] = getattr(context(method), kind)()

    def use(self, name):
        lock = self.locks[name]
        if hasattr(lock, "qsize"):
            lock.qsize()
        else:
            with lock:
                pass

    def start(self, child, method, handed, pace):
        """A worker whose pace is "slow" stops before it unpickles its locks, until its `go`."""
        locks = {name: self.locks[name] for name in handed}
        arguments = (None, locks) if method == "fork" else (Gate(), locks)
        context(method).Process(target=work, args=arguments).start()

    def fork(self, child):
        def now():
            if os.fork() == 0:
                self.become_child()
                send(self.line, "ready")

        self.then = now

    def pool(self, method):
        self.helpers["pool"] = context(method).Pool(1)

    def apply(self, *step):
        return self.helpers["pool"].apply(perform_in_pool, (self.number, *step))

    def manager(self, method):
        self.helpers["manager"] = context(method).Manager()

    def ask(self):
        assert len(self.helpers["manager"].list([1])) == 1

    def stop(self, helper, how):
        stopped = self.helpers.pop(helper)
        getattr(stopped, how)()
        stopped.join()

    def leave(self, how):
        def fail():
            raise RuntimeError("uncaught")

        def daemon():
            assert libc().daemon(1, 1) == 0
            self.become_child()
            send(self.line, "ready")

        self.then = {
            "return": lambda: "return",
            "sys.exit": lambda: sys.exit(3),
            "raise": fail,
            "os._exit": lambda: os._exit(0),
            "libc exit": lambda: libc().exit(0),
            "daemon": daemon,
            "exec": lambda: os.execv(sys.executable, command_for(STEPS[self.number][0])),
            "SIGKILL": lambda: os.kill(os.getpid(), signal.SIGKILL),
        }[how]


actor = Actor()


class Gate:
    def __reduce__(self):
        return await_go, ()


def await_go():
    actor.connect()
    receive(actor.line)
    return True


def work(is_connected, locks):
    if not is_connected:
        actor.become_child()
    actor.locks.update(locks)
    actor.obey()


def perform_in_pool(*step):
    return actor.perform(*step)


def read(path):
    with open(path, "rb", buffering=0) as file:
        return file.read()


def all_pids():
    return set(filter(str.isdigit, os.listdir("/proc")))


older_pids = set()  # Those that were there before the first actor, and need no second look.


def descendants():
    """The command line of each, except for a shmwarden tracker that has been adopted."""
    children, pids = {}, all_pids()
    older_pids.intersection_update(pids)
    for pid in pids - older_pids:
        with suppress(OSError, IndexError):
            parent = read(f"/proc/{pid}/stat").rpartition(b") ")[2].split(None, 2)[1]
            children.setdefault(int(parent), []).append(int(pid))
    found, pending = {}, children.get(os.getpid(), [])
    for pid in pending:
        command = b""
        with suppress(OSError):
            command = read(f"/proc/{pid}/cmdline")
        if b"--detached" not in command:
            found[pid] = command
            pending += children.get(pid, [])
    return found


def resting_state():
    """How often each thread has run, or None while one of them has something left to do."""
    state = {}
    try:
        for pid in descendants():
            for thread in os.listdir(f"/proc/{pid}/task"):
                task = f"/proc/{pid}/task/{thread}"
                status = read(f"{task}/status")
                letter = status.partition(b"State:\t")[2][:1]
                # At its exit, Python polls for the end of its stock tracker between short sleeps.
                if letter not in b"SZ" or (
                    letter == b"S" and b"nanosleep" in read(f"{task}/wchan")
                ):
                    return None
                state[thread] = letter, status.partition(b"voluntary_ctxt_switches")[2]
    except OSError:
        return None
    return state


def await_rest():
    """Two equal readings show a moment at which all slept, and so nobody is left to wake them."""
    last = None
    while (state := resting_state()) is None or state != last:
        last = state
        if state is None:
            time.sleep(0.004)
    return state


def stock_trackers():
    """The pid of each, and the inode of its pipe."""
    found = {}
    for pid, command in descendants().items():
        fd = command.partition(b"resource_tracker import main;main(")[2].partition(b")")[0]
        if fd:
            with suppress(OSError):
                found[pid] = os.stat(f"/proc/{pid}/fd/{int(fd)}").st_ino
    return found


def files():
    return {name for name in os.listdir(SHM) if tag() in name}


class Conductor:
    def __init__(self, sweeper):
        self.sweeper = sweeper
        self.lines, self.starting, self.semaphores = {}, {}, {}
        self.listener = new_socket()
        self.listener.bind(f"{os.environ[PLACE]}/socket")
        self.listener.listen()

    def admit(self, name, line=None):
        line = line or self.listener.accept()[0]
        if receive(line) is None:
            return {"outcome": "died"}
        self.lines[name] = line
        return {"outcome": "ok"}

    def go(self, name):
        line = self.starting.pop(name)
        send(line, "go")
        return self.admit(name, line)

    def perform(self, number, name, action, *arguments):
        if action == "run":
            os.posix_spawn(sys.executable, command_for(name), os.environ)
            return self.admit(name)
        if action == "go" and name in self.starting:
            return self.go(name)
        if action == "go" or name not in self.lines:
            return {"outcome": "absent"}
        before = files() if action == "lock" else None
        send(self.lines[name], [number, action, *arguments])
        reply = receive(self.lines[name]) or {"outcome": "died"}
        if reply["outcome"] != "ok":
            return reply
        if action == "lock":
            self.semaphores[arguments[0]] = files() - before
        elif action == "fork" or (action == "start" and arguments[1] == "fork"):
            reply.update(self.admit(arguments[0]))
        elif action == "start":
            self.starting[arguments[0]] = self.listener.accept()[0]
            if arguments[3] != "slow":
                reply.update(self.go(arguments[0]))
        elif action == "leave":
            del self.lines[name]
            if arguments[0] in ("exec", "daemon"):
                reply.update(self.admit(name))
        return reply

    def settle(self, may_end):
        state, swept = await_rest(), None
        # A process that slept only to hear from the tracker goes on after the sweep.
        while self.sweeper and may_end and state != swept:
            pid = os.posix_spawnp(self.sweeper, [self.sweeper, "sweep"], os.environ)
            assert os.waitpid(pid, 0)[1] == 0, "the sweep failed"
            swept, state = state, await_rest()

    def report(self, step, reply):
        """A segment is shown with the number of the step that made it."""
        present = files()
        reply["segments"] = {
            name.partition("-")[2]: read(f"{SHM}/{name}")[0]
            for name in sorted(present)
            if name.startswith(tag())
        }
        reply["locks"] = [name for name, own in self.semaphores.items() if own and own <= present]
        reply["semaphores"] = sum(name.startswith("sem.") for name in present)
        reply["trackers"] = sorted(stock_trackers().values())
        print(json.dumps({"step": step, **reply}), flush=True)

    def conduct(self):
        for number, step in enumerate(STEPS):
            signal.alarm(PATIENCE)
            reply = self.perform(number, *step)
            self.settle(may_end=step[1] in ("leave", "stop", "start", "go"))
            self.report(step, reply)
        kill_descendants(spared=stock_trackers())
        self.settle(may_end=True)
        self.report(["all", "end"], {"outcome": "ok"})


def kill_descendants(spared=()):
    """They are stopped first, so that none sees another die."""
    while pids := [pid for pid, command in descendants().items() if command and pid not in spared]:
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)


def leave_nothing():
    kill_descendants()
    while descendants():
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
    for name in files():
        with suppress(FileNotFoundError):
            os.unlink(f"{SHM}/{name}")
    for directory, _, names in os.walk(os.environ[PLACE], topdown=False):
        for name in names:
            os.unlink(f"{directory}/{name}")
        os.rmdir(directory)


def main(sweeper=None):
    set_child_subreaper = 36
    assert libc().prctl(set_child_subreaper, 1, 0, 0, 0) == 0
    older_pids.update(all_pids())
    place = f"{os.environ.get('TMPDIR', '/tmp')}/diff{os.urandom(5).hex()}"
    os.mkdir(place, 0o700)
    os.environ[PLACE] = os.environ["TMPDIR"] = place
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("the step hangs"))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    try:
        conductor = Conductor(sweeper)  # An actor would leave if its line were closed first.
        conductor.conduct()
    finally:
        signal.alarm(0)
        leave_nothing()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--actor"]:
        actor.connect()
        actor.obey()
    else:
        main(*sys.argv[1:])
