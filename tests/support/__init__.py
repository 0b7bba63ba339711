"""What the tests that use real processes share. It runs on every supported interpreter."""

from .case import BIN, BUILD, NOBODY, ROOT, SHM, SHMWARDEN, Case, needs_root
from .client import Client
from .namespaces import NEW_CONTAINER, in_namespaces, leave_inodes
from .program import Program, ProgramError, await_check_up, is_running, keep, state_of, until

__all__ = [
    "BIN",
    "BUILD",
    "NEW_CONTAINER",
    "NOBODY",
    "ROOT",
    "SHM",
    "SHMWARDEN",
    "Case",
    "Client",
    "Program",
    "ProgramError",
    "await_check_up",
    "in_namespaces",
    "is_running",
    "keep",
    "leave_inodes",
    "needs_root",
    "state_of",
    "until",
]
