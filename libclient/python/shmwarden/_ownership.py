"""Tracking and handing over objects by name, and listing them."""

from __future__ import annotations

import base64
import ctypes
import json
import os
from typing import Literal, TypedDict, Union

from ._library import KINDS, c_int, check, encode, lib, lifetime_number, number_of

Kind = Literal["shm", "sem", "file", "dir", "sysv-shm", "sysv-sem", "mq", "sysv-msg"]
Lifetime = Literal["creator", "job", "last-user"]
Name = Union[str, bytes, int, "os.PathLike[str]"]


class Owner(TypedDict):
    pid: int | None
    command: str | None
    alive: bool


class Resource(TypedDict):
    """One row of `shmwarden ls --json`."""

    kind: Kind
    name: str
    bytes: int
    allocated: int
    owner: Owner
    attachers: list[int]
    lifetime: Lifetime | None
    state: str
    job: str | None
    orphaned: bool
    registered: float


def _subject(kind: str, name: Name) -> tuple[int, bytes]:
    """A System V key may be given as a number."""
    return number_of(kind, KINDS, "kind"), encode(str(name) if isinstance(name, int) else name)


def track(kind: Kind, name: Name, lifetime: Lifetime | None = None, pid: int | None = None) -> None:
    """Has an existing object removed when this process, or `pid`, dies.

    Raises OSError with EBUSY if it has another live owner.
    """
    owner = c_int(pid or 0, "pid")
    check(lib.shmwarden_track(*_subject(kind, name), lifetime_number(lifetime), owner))


def keep(kind: Kind, name: Name) -> None:
    """Lets an object that this process owns outlive it."""
    check(lib.shmwarden_keep(*_subject(kind, name)))


def adopt(kind: Kind, name: Name, lifetime: Lifetime | None = None) -> None:
    """Makes this process the owner, whoever was."""
    check(lib.shmwarden_adopt(*_subject(kind, name), lifetime_number(lifetime)))


def transfer(kind: Kind, name: Name, pid: int) -> None:
    """Gives an object that this process owns to another."""
    check(lib.shmwarden_transfer(*_subject(kind, name), c_int(pid, "pid")))


def resources() -> list[Resource]:
    """All that this user's tracker has on record."""
    rows: list[Resource] = []
    after: int | None = 0
    while after is not None:
        reply = ctypes.c_char_p()
        request = json.dumps({"op": "list", "after": after}).encode()
        check(lib.shmwarden_query(request, ctypes.byref(reply)))
        try:
            page = json.loads(reply.value or b"")
        finally:
            lib.shmwarden_free(reply)
        for row in page["resources"]:
            if "name_base64" in row:
                row["name"] = os.fsdecode(base64.b64decode(row.pop("name_base64")))
            rows.append(row)
        after = page["next"]
    return rows
