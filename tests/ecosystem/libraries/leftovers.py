"""What a job has left in /dev/shm and its TMPDIR, read from the file system and not the tracker."""

import shutil
from fnmatch import fnmatch

from tests.support import SHM
from tests.support.seen import system_v_objects

# What libraries make without telling any tracker. All else counts as registered.
UNREGISTERED = {
    "shm/torch_*": "tensor",
    "shm/__KMP_REGISTERED_LIB_*": "libomp",
    "tmp/[0-9]*_filelock": "lock",
    "tmp/torch-shm-dir-*": "directory",
    "tmp/pymp-*": "directory",
    "tmp/torchelastic_*": "temporary",
    "tmp/torchinductor_*": "temporary",
    "tmp/tmp????????": "temporary",  # A TemporaryDirectory that importing torch.distributed makes.
}


class Leftovers:
    def __init__(self, directory):
        self.paths = {
            f"{place.name}/{path.name}": path
            for place in (SHM, directory / "tmp")
            for path in place.iterdir()
            if not path.name.startswith(".shmwarden")
        }
        assert not system_v_objects(), "the job has left something in System V"
        self.kinds = {}
        for name in self.paths:
            kinds = (kind for pattern, kind in UNREGISTERED.items() if fnmatch(name, pattern))
            self.kinds.setdefault(next(kinds, "registered"), []).append(name)

    def of(self, *kinds):
        return [name for kind in kinds for name in self.kinds.get(kind, [])]

    def describe(self):
        return [
            f"{len(names)} {kind}{self._size(names)}" for kind, names in sorted(self.kinds.items())
        ]

    def remove(self):
        for path in self.paths.values():
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _size(self, names):
        tops = [self.paths[name] for name in names]
        files = [file for top in tops for file in (top, *top.rglob("*")) if file.is_file()]
        megabytes = sum(file.stat().st_size for file in files) / 1e6
        return f" ({megabytes:.1f} MB)" if megabytes >= 0.1 else ""
