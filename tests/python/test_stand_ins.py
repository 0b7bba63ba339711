"""What a program sees of the stock classes, and what its mocks see, is the same under the shim."""

from tests.support import SHM, Case

DEFINITIONS = """
    import _multiprocessing, _posixshmem, copy, inspect, pickle, traceback, weakref
    from multiprocessing import shared_memory, synchronize
    from unittest import mock
    spawn = mp.get_context("spawn")
    def calls_to(target):
        holder, _, name = target.rpartition(".")
        with mock.patch(target, wraps=getattr(sys.modules[holder], name)) as spy:
            consume(make()); spawn.Lock()
        return [(len(call.args), sorted(call.kwargs)) for call in spy.call_args_list]
    def frames_of_failure(code):
        try: exec(code)
        except Exception as error:
            return repr(error), [frame.name for frame in traceback.extract_tb(error.__traceback__)]
    def looks_of(function):
        try: signature = str(inspect.signature(function))
        except ValueError: signature = None
        return [
            function.__qualname__, function.__doc__, signature, inspect.isfunction(function),
            inspect.isbuiltin(function), weakref.ref(function)() is function,
            pickle.loads(pickle.dumps(function)) is function, copy.deepcopy(function) is function,
        ]
"""
QUESTIONS = [
    *(
        f"calls_to({target!r})"
        for target in (
            "os.fstat",
            "os.ftruncate",
            "mmap.mmap",
            "_posixshmem.shm_open",
            "_posixshmem.shm_unlink",
            "_multiprocessing.SemLock",
            "multiprocessing.resource_tracker.register",
            "multiprocessing.resource_tracker.unregister",
        )
    ),
    *(
        f"looks_of({function})"
        for function in (
            "SharedMemory.__init__",
            "SharedMemory.unlink",
            "synchronize.SemLock.__init__",
            "resource_tracker.ResourceTracker._send",
            "_posixshmem.shm_open",
            "os._exit",
        )
    ),
    "[list(vars(segment := SharedMemory(create=True, size=9))), segment.unlink()]",
    "list(vars(spawn.Lock())), sorted(vars(resource_tracker._resource_tracker))",
    "isinstance(spawn.Lock()._semlock, synchronize._multiprocessing.SemLock)",
    "synchronize._multiprocessing is _multiprocessing, shared_memory._posixshmem is _posixshmem",
    "type(resource_tracker._resource_tracker) is resource_tracker.ResourceTracker",
    "SharedMemory.__init__.__code__.co_varnames, SharedMemory.__init__.__defaults__",
    "frames_of_failure('mock.create_autospec(SharedMemory)(1, 2, 3, 4, 5)')",
    "frames_of_failure('SharedMemory(\"no such segment\")')",
    "frames_of_failure('SharedMemory(None, True, 9, 9, 9)')",
    "frames_of_failure('spawn.Semaphore(-1)')",
    "frames_of_failure('synchronize.SemLock(7, 1, 1, ctx=spawn)')",
    "frames_of_failure('pickle.dumps(spawn.Lock())')",
    "frames_of_failure('os._exit()')",
    "frames_of_failure('SharedMemory(taken, True, 9)')",
    "resource_tracker._resource_tracker._check_alive()",
    "setattr(SharedMemory.unlink, 'mark', 1), delattr(SharedMemory.unlink, 'mark')",
]


class StandIns(Case):
    def test_every_answer_is_the_stock_one(self):
        ours, stock = self.program(DEFINITIONS), self.program(DEFINITIONS, run=None)
        for program in (ours, stock):
            program.do(f"taken = {self.name()!r}")
        self.segment()
        for question in QUESTIONS:
            with self.subTest(question):
                self.assertEqual(ours.eval(question), stock.eval(question))
        self.assertIsNone(ours.eval("resource_tracker._resource_tracker._pid"))
        self.assertEqual((ours.finish(), stock.finish()), ("", ""))

    def test_what_is_made_while_send_is_silenced_is_not_tracked(self):
        for suffix, holder in enumerate(("_resource_tracker", "ResourceTracker")):
            program = self.program(DEFINITIONS).do(f"make({self.name('tracked')!r})")
            program.do(f"resource_tracker.{holder}._send = lambda *_: None")
            program.do(f"make({self.name(suffix)!r})").kill()
            self.assert_goes(self.name("tracked"))
            self.assert_stays(self.name(suffix))

    def test_send_takes_keywords(self):
        program = self.program().do("send = resource_tracker._resource_tracker._send")
        one, other = (f"/{self.name(suffix)}" for suffix in "ab")
        program.do(f"make({self.name('a')!r}); make({self.name('b')!r}); make({self.name('c')!r})")
        program.do(f"send('UNREGISTER', {one!r}, rtype='shared_memory')")
        program.do(f"send(rtype='shared_memory', name={other!r}, cmd='UNREGISTER')").kill()
        self.assert_goes(self.name("c"))
        self.assert_stays(self.name("a")), self.assert_stays(self.name("b"))

    def test_a_create_through_a_spy_is_tracked_and_a_bare_one_is_not(self):
        program = self.program(DEFINITIONS)
        program.do("mock.patch('_posixshmem.shm_open', wraps=_posixshmem.shm_open).start()")
        program.do(
            f"_posixshmem.shm_open({self.name('bare')!r}, os.O_CREAT | os.O_EXCL, mode=0o600)"
        )
        program.do(f"make({self.name()!r})").kill()
        self.assert_goes(self.name())
        self.assert_stays(self.name("bare"))

    def test_a_mock_of_the_whole_module_makes_nothing(self):
        program = self.program(DEFINITIONS).do(f"""
            with mock.patch.object(shared_memory, "_posixshmem") as system:
                system.shm_open.return_value = os.open("file", os.O_CREAT | os.O_RDWR)
                SharedMemory({self.name()!r}, True, 9).unlink()
            system.shm_unlink.assert_called_once()
        """)
        self.assertFalse((SHM / self.name()).exists())
        self.assertEqual((program.finish(), self.query("history")), ("", []))

    def test_a_segment_whose_unlink_was_a_mock_is_kept(self):
        program = self.program(DEFINITIONS).do("mock.patch('_posixshmem.shm_unlink').start()")
        program.do(f"SharedMemory({self.name()!r}, True, 9).unlink()").kill()
        self.assert_stays(self.name())

    def test_a_tracker_that_the_program_makes_for_itself_is_a_stock_one(self):
        program = self.program().do("own = resource_tracker.ResourceTracker()")
        program.do(f"own.register('/{self.segment()}', 'shared_memory')")
        self.assertIsNone(self.listed(self.name()))
        program.do("own._stop()")
        self.assert_goes(self.name())

    def test_a_thread_that_is_inside_a_constructor_at_exit_does_no_harm(self):
        program = self.program(DEFINITIONS).do("""
            import threading
            def churn():
                while True: consume(make()); spawn.Lock()
            consume(make()); spawn.Lock()
            for _ in range(4): threading.Thread(target=churn, daemon=True).start()
            for _ in range(100): consume(make())
        """)
        self.assertNotIn("shmwarden", program.finish())

    def test_a_free_threaded_interpreter_stays_one(self):
        question = "getattr(sys, '_is_gil_enabled', lambda: True)()"
        ours, stock = (self.program(run=run).do("consume(make())") for run in ((), None))
        self.assertEqual(ours.eval(question), stock.eval(question))
