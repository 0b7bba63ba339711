"""The rows of the table in docs/python.md that can excuse a difference, and when each applies.

Each function gives the row for one object at one event, or None.
"""

UNRELATED_ATTACHER = "An unrelated attacher exits"
FORK_WITH_OWN_TRACKER = "A forked child with no stock tracker to share exits"
PARENT_OF_SUCH_A_FORK = "The parent of such a child exits first"
UNREGISTER_ACROSS_SUCH_A_FORK = "One of those two unregisters what the other has left to the job"
ATTACH_AFTER_UNREGISTER = "An unregistered segment is attached to again"
MAIN_KILLED = "The main process is killed, and a worker lingers"
WORKER_KILLED = "A worker is killed with a semaphore that it never passed on"
CREATE_AFTER_EXEC = (
    "After an exec, the new program creates a name that the old one left to its workers"
)
WORKER_UNREGISTERS = "A worker attaches and unregisters"
ROWS = [
    UNRELATED_ATTACHER,
    FORK_WITH_OWN_TRACKER,
    PARENT_OF_SUCH_A_FORK,
    UNREGISTER_ACROSS_SUCH_A_FORK,
    ATTACH_AFTER_UNREGISTER,
    MAIN_KILLED,
    WORKER_KILLED,
    CREATE_AFTER_EXEC,
    WORKER_UNREGISTERS,
]


def for_going_early(resource, killed):
    """Only shmwarden has removed it, at a step that killed that process or None."""
    creator = resource.creator
    if not resource.is_segment:
        if killed is creator and not resource.is_pickled:
            return MAIN_KILLED if creator.is_main else WORKER_KILLED
    elif not resource.is_kept:
        if resource.is_forgotten_by_worker and creator.has_left:
            return WORKER_UNREGISTERS
        if killed is creator and creator.is_main and not resource.creator_has_forked:
            return MAIN_KILLED
    return None


def for_staying(segment, ended, processes):
    """Only the stock run has lost it. `ended` has the founder of each tracker that just ended."""
    for tracker, founder in ended.items():
        has_attached = tracker in segment.attachers_trackers
        has_created = tracker == segment.tracker and not segment.is_kept
        if founder.origin in ("fork", "raw fork") and (has_attached or has_created):
            return FORK_WITH_OWN_TRACKER
        if has_attached and founder.program is not segment.creator.program:
            return UNRELATED_ATTACHER
        if has_attached and segment.may_be_kept:
            return ATTACH_AFTER_UNREGISTER
        if (has_attached or has_created) and any(
            not process.has_left and process.is_forked_from(founder) for process in processes
        ):
            return PARENT_OF_SUCH_A_FORK
    return for_staying_for_good(segment, None) if segment.tracker in ended else None


def for_staying_for_good(segment, row_for_staying):
    """The other rows let a segment stay for its job. Only an unregister keeps it beyond that."""
    if segment.may_be_kept:
        return row_for_staying
    return UNREGISTER_ACROSS_SUCH_A_FORK if segment.is_unregistered_across_a_fork else None


def for_replacing(segment, process):
    """The process has created its name, where the stock run met FileExistsError."""
    return CREATE_AFTER_EXEC if process.is_exec_of(segment.creator) else None
