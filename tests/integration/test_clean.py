"""What `clean` takes beyond the catalogue's names, and what it says of the rest."""

import os
import time
from pathlib import Path

from tests.support import SHM, SHMWARDEN, Case, in_namespaces, until
from tests.support.seen import names, system_v_objects
from tests.support.users import OUTSIDER

NOW = ("--older-than", "0")


class Leftovers(Case):
    @in_namespaces()
    def test_it_takes_what_a_run_has_left_once_that_run_has_ended(self):
        self.cli("run", "--keep", "kept", "--", "touch", SHM / "left", SHM / "kept")
        self.program().do("os.system('touch /dev/shm/staged')")
        (SHM / "unseen").touch()
        until(lambda: self.listed("left")["state"] == "left", "the run's end")
        self.assertIn("Spared as too young", self.cli("clean", "-y").stdout)
        self.cli("clean", *NOW, "-y")
        self.assertEqual(names(), ["kept", "staged", "unseen"])

    @in_namespaces()
    def test_it_leaves_what_a_run_has_made_of_the_users_own_data(self):
        for path in (SHM / "edited", SHM / "packed", SHM / "unpacked", self.dir / "moved"):
            path.write_text("1")
        script = """
            mv moved /dev/shm; cd /dev/shm
            sed -i s/1/2/ edited; gzip packed; gunzip unpacked.gz
            echo 1 >saved; "$0" keep saved; echo 2 >draft; mv draft saved; echo 1 >scratch
        """
        self.command("gzip", SHM / "unpacked")
        self.cli("run", "--", "sh", "-ec", script, SHMWARDEN)
        until(lambda: self.listed("scratch")["state"] == "left", "the run's end")
        self.cli("clean", *NOW, "-y")
        self.assertEqual(names(), ["edited", "moved", "packed.gz", "saved", "unpacked"])

    @in_namespaces()
    def test_it_leaves_what_an_editor_or_gunzip_has_made_of_it(self):
        for name in ("notes", "old.tar"):
            (SHM / name).write_text("1")
        self.command("sh", "-ec", "gzip old.tar; mv old.tar.gz old.tgz", cwd=SHM)
        self.program("import fileinput").do("""
            os.chdir("/dev/shm"); assert not os.system("gunzip old.tgz; echo 1 >scratch")
            for line in fileinput.input("notes", inplace=True): print(line)
        """).finish()
        until(lambda: self.listed("scratch")["state"] == "left", "the run's end")
        self.cli("clean", *NOW, "-y")
        self.assertEqual(names(), ["notes", "old.tar"])

    def check_a_checkpoint_after_its_keep(self, *flags):
        (self.dir / "only_copy").write_text("1")
        script = """
            k() { echo 1 >"$1"; "$0" keep "$1"; }
            save() { echo 2 >draft; mv draft "$1"; }
            here=$PWD; cd /dev/shm; mkdir box out in work scratch
            k a; save a; mv a best_a
            k b; mv b best_b; save best_b
            k c; save c; mv c box/
            k d; mv d best_d; gzip best_d
            k e; mv e best_e; echo 2 >best_e-wal
            k out/m; mv out/m model
            k f.1; ln -s f.1 latest; "$0" keep latest; echo 2 >next; ln -sfn next latest
            echo 1 >scratch/a; mv scratch/a scratch/b; echo 1 >last
            cd in; mv "$here/only_copy" .
        """
        self.cli("run", *flags, "--", "sh", "-ec", script, SHMWARDEN)
        until(lambda: self.listed("last")["state"] == "left", "the run's end")
        self.cli("clean", *NOW, "-y")
        stayers = "best_a best_b best_d.gz best_e best_e-wal box f.1 in latest model next out"
        self.assertEqual(names(), stayers.split())

    @in_namespaces()
    def test_it_leaves_a_checkpoint_whatever_a_run_does_with_it_after_the_keep(self):
        self.check_a_checkpoint_after_its_keep()

    @in_namespaces()
    def test_the_same_where_a_rule_reclaims_other_names(self):
        self.check_a_checkpoint_after_its_keep("--reclaim", "frames_*")

    def check_moves_from_another_file_system(self, *flags):
        (self.dir / "tree").mkdir()
        for name in ("file", "tree/file", "filed"):
            (self.dir / name).write_text("1")
        program = self.program("import shutil", run=flags).do("""
            open("own", "w").close(); os.mkdir("/dev/shm/box")
            for name in ("file", "tree", "own"): shutil.move(name, "/dev/shm")
            open("over", "w").close(); open("/dev/shm/over", "w").close()
            shutil.move("over", "/dev/shm/over")
            shutil.move("filed", "/dev/shm/box"); shutil.copy("/dev/shm/file", "/dev/shm/copy")
        """)
        program.finish()
        until(lambda: self.listed("copy")["state"] == "left", "the run's end")
        self.cli("clean", *NOW, "-y")
        self.assertEqual(names(), ["box", "file", "over", "own", "tree"])

    @in_namespaces()
    def test_it_leaves_what_a_program_has_moved_in_by_copying(self):
        self.check_moves_from_another_file_system()

    @in_namespaces()
    def test_the_same_moves_where_a_rule_reclaims_other_names(self):
        self.check_moves_from_another_file_system("--reclaim", "frames_*")

    @in_namespaces()
    def test_what_a_run_has_saved_by_a_rename_needs_a_glob_also_after_a_restart(self):
        script = """
            cd /dev/shm; mkdir box; echo 1 >scratch
            for name in saved packed box/saved; do echo 1 >draft; mv draft $name; done; gzip packed
        """
        self.cli("run", "--", "sh", "-ec", script)
        until(lambda: self.listed("scratch")["state"] == "left", "the run's end")
        self.kill_trackers()
        self.cli("clean", *NOW, "-y")
        self.assertEqual(names(), ["box", "packed.gz", "saved"])
        self.cli("clean", *NOW, "-y", "*")
        self.assertEqual(names(), [])

    @in_namespaces()
    def test_a_copy_with_old_times_is_not_taken_for_old(self):
        (self.dir / "weights").write_text("1")
        os.utime(self.dir / "weights", (0, 0))
        self.cli("run", "--", "cp", "-p", "weights", SHM)
        (SHM / "psm_read").write_text("1")
        os.utime(SHM / "psm_read", (time.time(), 0))
        until(lambda: self.listed("weights")["state"] == "left", "the run's end")
        self.assertIn("too young (see --older-than): 2", self.cli("clean", "-y").stdout)

    @in_namespaces()
    def test_it_takes_a_system_v_segment_that_nobody_can_still_want(self):
        def outsider(code):
            return self.program(OUTSIDER, run=None).do(code)

        outsider("for key in (0, 1, 2, 3, 5): c.shmget(key, 4096, 0o1600)").kill()
        outsider("c.shmat(c.shmget(2, 0, 0), None, 0)")
        outsider("c.shmdt(ctypes.c_void_p(c.shmat(c.shmget(3, 0, 0), None, 0)))")
        owner = outsider("c.shmget(4, 4096, 0o1600)")
        self.cli("track", "sysv-shm", "5", "--pid", owner.pid)
        self.assertEqual(self.query("clean", "-y"), [])
        self.assertEqual(self.query("clean", *NOW, "-y", "*"), [])
        self.assertEqual([row["name"] for row in self.query("clean", *NOW, "0x*")], ["0x00000001"])
        self.cli("clean", *NOW, "-y")
        self.assertEqual(sorted(row.split()[0] for row in system_v_objects()), list("2345"))

    @in_namespaces()
    def test_it_says_why_it_spared_each(self):
        self.program().do("make('psm_owned')")
        self.program(OUTSIDER, run=None).do("fill('psm_open'); put('mine')")
        said = self.cli("clean", *NOW).stdout
        for reason, name in [
            ("open or mapped", "psm_open"),
            ("an owner", "psm_owned"),
            ("not temporary", "mine"),
        ]:
            self.assertRegex(said, rf"Spared .*{reason}.*: 1 \(4.0 KiB\), '/{name}'")


class KeepNotes(Case):
    def notes(self):
        return Path(self.env["SHMWARDEN_DIR"], "kept")

    def leave(self, *leaves):
        self.cli("run", "--", "touch", *(SHM / leaf for leaf in leaves))
        until(lambda: self.listed(leaves[0])["state"] == "left", "the run's end")

    @in_namespaces()
    def test_a_kept_name_stays_when_a_later_run_makes_it_again(self):
        (SHM / "saved").touch()
        self.cli("keep", "saved")
        (SHM / "saved").unlink()
        until(lambda: not self.listed("saved"), "its record to go")
        self.leave("saved", "scratch")
        self.cli("clean", *NOW, "-y")
        self.assertEqual(names(), ["saved"])

    @in_namespaces()
    def test_a_kept_link_keeps_each_new_target_from_a_native_run(self):
        script = """
            cd /dev/shm; echo 1 >one; ln -s one latest; "$0" keep latest
            echo 2 >two; ln -sfn two latest
            mkdir three; rm latest; ln -s three latest; echo 1 >scratch
        """
        self.cli("run", "--native", "--", "sh", "-ec", script, SHMWARDEN)
        self.assert_goes("scratch")
        self.cli("sweep")
        self.assertEqual(names(), ["latest", "one", "three", "two"])

    @in_namespaces()
    def test_a_kept_directory_keeps_the_targets_of_its_links_from_a_native_run(self):
        script = """
            cd /dev/shm; mkdir kept set
            for name in set/one two three scratch; do echo 1 >$name; done
            ln -s ../set/one kept/first; ln -s /dev/shm/two set/next; ln -s /usr kept/system
            "$0" keep kept; ln -s ../three kept/latest
        """
        self.cli("run", "--native", "--", "sh", "-ec", script, SHMWARDEN)
        self.assert_goes("scratch")
        self.cli("sweep")
        self.assertEqual(names(), ["kept", "set", "three", "two"])

    @in_namespaces()
    def test_those_of_format_1_are_read_and_those_of_another_volume_are_not(self):
        self.leave("by_inode", "by_name", "scratch")
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        device = f"{boot}-{SHM.stat().st_dev}"
        self.notes().mkdir(0o700)
        (self.notes() / f"{device}-inode-{(SHM / 'by_inode').stat().st_ino}").symlink_to("-")
        (self.notes() / f"{device}-name-0123456789abcdef").symlink_to("by_name")
        (self.notes() / f"{device}0-name-0123456789abcdef").symlink_to("scratch")
        self.cli("clean", *NOW, "-y")
        self.assertEqual(names(), ["by_inode", "by_name"])

    @in_namespaces()
    def test_nothing_goes_while_they_cannot_be_trusted(self):
        self.leave("scratch")
        self.notes().mkdir()
        self.notes().chmod(0o777)
        self.assertIn("open to other users", self.cli("clean", *NOW, "-y", check=False).stderr)
        self.assertEqual(names(), ["scratch"])
        self.cli("clean", *NOW, "-y", "scratch")
        self.assertEqual(names(), [])

    @in_namespaces()
    def test_they_do_not_pile_up_under_a_job_that_keeps_each_step(self):
        (SHM / "draft").touch()
        self.cli("keep", "draft")
        (SHM / "draft").rename(SHM / "final")
        for batch in range(25):
            steps = [SHM / f"step{batch}_{number}" for number in range(200)]
            for step in steps:
                step.touch()
            self.cli("keep", *steps)
            for step in steps:
                step.unlink()
            self.assertLess(len(os.listdir(self.notes())), 2048)
        self.assertTrue(list(self.notes().glob(f"*-inode-{(SHM / 'final').stat().st_ino}")))
        self.leave("step0_0", "step21_0")
        self.cli("clean", *NOW, "-y")
        self.assertEqual(names(), ["final", "step21_0"])
