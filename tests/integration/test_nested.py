"""A tracked directory that holds somebody else's resource."""

from tests.support import SHM, Case, in_namespaces


class Nested(Case):
    def track(self, kind, path):
        owner = self.background("cat")
        self.cli("track", kind, path, "--pid", owner.pid)
        return owner

    def scratch(self, parent):
        (parent / "outer/inner").mkdir(parents=True)
        (parent / "outer/inner/data").touch()
        return parent / "outer", parent / "outer/inner/data"

    def test_it_waits_for_the_owner_of_what_is_inside_however_often_it_is_tried(self):
        outer, data = self.scratch(self.dir)
        (self.dir / "outer.lock").touch()
        self.track("file", self.dir / "outer.lock")
        first, second = self.track("dir", outer), self.track("file", data)
        first.kill(), first.wait()
        tracker = self.connect()
        for _ in range(100):
            tracker.must("sweep")
        self.kill_trackers()
        self.assert_stays(data)
        self.assertEqual(self.listed(outer)["state"], "waiting")
        second.kill()
        self.assert_goes(outer)

    def test_it_does_not_wait_for_what_has_gone(self):
        outer, data = self.scratch(self.dir)
        first, _ = self.track("dir", outer), self.track("file", data)
        data.unlink()
        first.kill()
        self.assert_goes(outer)

    @in_namespaces()
    def test_clean_spares_a_kept_one(self):
        outer, data = self.scratch(SHM)
        owner = self.track("file", data)
        keeper = self.program("import shmwarden")
        keeper.do(
            f"for call in shmwarden.track, shmwarden.keep: call('dir', {str(outer)!r})"
        ).finish()
        self.cli("clean", "--older-than", 0, "--yes", "outer", check=False)
        self.assert_stays(data)
        owner.kill(), owner.wait()
        self.cli("sweep")
        self.cli("clean", "--older-than", 0, "--yes", "outer")
        self.assertFalse(outer.exists())
