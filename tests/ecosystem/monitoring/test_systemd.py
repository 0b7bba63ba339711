"""docs/recipes/systemd: the unit is verified, and its commands are run as a manager would."""

import os
import re
import shutil
import signal

from tests.ecosystem.servers import RECIPES, ServerCase
from tests.support import SHMWARDEN, in_namespaces, is_running, until

UNIT = RECIPES / "systemd/shmwarden.service"
SERVICE = dict(
    re.findall(r"(?m)^(\w+)=(.*)", UNIT.read_text().split("[Service]")[1].split("[Install]")[0])
)


class SystemdTest(ServerCase):
    def verify(self, unit):
        runtime = {"XDG_RUNTIME_DIR": str(self.dir), "HOME": str(self.dir)}
        words = ["systemd-analyze", "--user", "--man=no", "verify", unit]
        done = self.command(*words, env=runtime, check=False)
        return done.returncode, done.stdout + done.stderr

    def start_unit(self):
        self.command(*SERVICE["ExecStartPre"].split())
        service = self.server(
            "unit.log", *SERVICE["ExecStart"].split(), env={"SHMWARDEN_IDLE": "0"}
        )
        # A query that came sooner would start a tracker of its own.
        until(lambda: "started" in (self.dir / "unit.log").read_text(), "the tracker")
        self.assertEqual(os.getpgid(self.tracker()), service.pid)
        return service

    def stop_unit(self, service):
        os.killpg(service.pid, getattr(signal, SERVICE["KillSignal"]))
        self.assertEqual(service.wait(30), 0)

    def test_tmpfiles_ages_out_neither_a_held_slot_nor_a_staged_copy(self):
        place, source = self.dir / "tmp", self.dir / "source"
        place.mkdir(), source.mkdir(), (place / "old").touch(), (source / "a").touch()
        (self.dir / "age.conf").write_text(f"e {place} - - - 0\n")
        clean = ["systemd-tmpfiles", "--clean", self.dir / "age.conf"]
        check = f"test ! -e {place}/old && ls {place}/gpu.0 {place}/copy/a {place}/.*.record"
        stage = [SHMWARDEN, "stage", source, place / "copy", "--"]
        self.cli("lock", place / "gpu", "--", *stage, "sh", "-c", f'"$@" && {check}', "-", *clean)

    @in_namespaces()
    def test_the_unit_passes_verify_which_notices_a_typo(self):
        self.isolate()
        self.assertEqual(self.verify(UNIT), (0, ""))
        (self.dir / "typo.service").write_text(UNIT.read_text().replace("Restart=", "Restrat="))
        self.assertIn("Restrat", self.verify(self.dir / "typo.service")[1])

    @in_namespaces()
    def test_the_nodes_unit_passes_verify_with_and_without_slurms_drop_in(self):
        self.isolate()
        unit = shutil.copy(RECIPES / "systemd/shmwarden-node.service", self.dir)
        verify = ["systemd-analyze", "--man=no", "verify", unit]
        self.assertEqual(self.command(*verify).stderr, "")
        os.mkdir(f"{unit}.d")
        shutil.copy(RECIPES / "slurm/node.conf", f"{unit}.d")
        dump = self.command(*verify, env={"SYSTEMD_LOG_LEVEL": "debug"}).stdout
        self.assertRegex(dump, r"shmwarden node --reclaim .\*. --cgroup .job_\[0-9\]\*.")

    def test_the_unit_has_no_setting_that_could_make_a_namespace(self):
        self.assertEqual(set(SERVICE), {"ExecStartPre", "ExecStart", "Restart", "KillSignal"})

    @in_namespaces()
    def test_it_serves_programs_and_stays_when_they_have_gone(self):
        self.isolate()
        service = self.start_unit()
        self.holder().kill()
        self.assert_goes(self.name())
        self.assertEqual((self.trackers(), service.poll()), ([], None))
        self.stop_unit(service)

    @in_namespaces()
    def test_it_takes_over_from_a_tracker_and_stops_without_removing(self):
        self.isolate()
        first, _ = self.holder("a"), self.holder("b")
        earlier = self.tracker()
        service = self.start_unit()
        self.assertFalse(is_running(earlier))
        first.kill()
        self.assert_goes(self.name("a"))
        self.stop_unit(service)
        self.assert_stays(self.name("b"))
