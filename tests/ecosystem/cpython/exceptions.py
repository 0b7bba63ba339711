"""CPython's tests that cannot pass without the stock tracker, and why."""

_SIGNALS_THE_CHILD = "sends a signal to the stock tracker's child process, `_pid`; there is none"
_READS_ITS_STATUS = "reads the exit status of the stock tracker's child process; there is none"

EXCEPTIONS = {
    "TestResourceTracker.test_resource_tracker_sigint": _SIGNALS_THE_CHILD,
    "TestResourceTracker.test_resource_tracker_sigterm": _SIGNALS_THE_CHILD,
    "TestResourceTracker.test_resource_tracker_sigkill": _SIGNALS_THE_CHILD,
    "TestResourceTracker.test_too_long_name_resource": (
        "expects ValueError for a name too long for one write to the stock tracker's pipe"
    ),
    "FailingInitializerResourcesTest.test_spawn": _READS_ITS_STATUS,
    "FailingInitializerResourcesTest.test_forkserver": _READS_ITS_STATUS,
}
