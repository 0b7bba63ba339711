"""`shmwarden node --reclaim`: what goes with a cgroup, and all that must not."""

import os
import unittest

from tests.support import SHM, in_namespaces, keep, needs_root, until
from tests.support.node import NodeCase, needs_cgroups, needs_fanotify, own_cgroup
from tests.support.users import ALICE, BOB, as_user

TREE = "os.makedirs('/dev/shm/tree/deep'); put('tree/deep/file')"


class _Reclaiming(NodeCase):
    def goes(self, name):
        return self.answer(0, "why", name)["goes"]

    def check_a_job_between_its_steps(self):
        self.begin_reclaiming()
        self.member("job_1/step_extern").do("pass")
        self.member("job_1/step_0").do("put('staged')").do(TREE)
        self.member("job_2/step_0").do("put('second')")
        self.member("service").do("put('services')")
        self.end("job_1/step_0")
        self.assert_left("staged", "tree", "second", "services")
        self.assertRegex(self.goes(SHM / "tree/deep/file"), "when cgroup .*/job_1 is empty")
        self.end("job_1")
        self.end("service")
        self.assert_left("second", "services")
        self.assertRegex(
            self.ask(ALICE, "why", "staged").stdout,
            r"(?s)\(python3 .*Slurm job 1.*`shmwarden node` took it",
        )


@needs_root
@needs_fanotify
@needs_cgroups
class Jobs(_Reclaiming):
    @in_namespaces()
    def test_an_object_goes_with_its_whole_job_and_no_other(self):
        self.check_a_job_between_its_steps()

    @unittest.skipUnless(own_cgroup("freezer"), "there is no version 1 freezer here")
    @in_namespaces()
    def test_the_same_with_version_1(self):
        self.hierarchy = "freezer"
        self.check_a_job_between_its_steps()

    @in_namespaces()
    def test_a_tree_goes_though_its_copier_exits_with_its_last_file(self):
        self.begin_reclaiming()
        (self.dir / "source").mkdir()
        for number in range(2000):
            (self.dir / f"source/{number}").touch()
        self.member("job_1").do("assert not os.system('cp -r source /dev/shm/copy')")
        self.end("job_1")
        self.assert_goes("copy")

    @in_namespaces()
    def test_only_the_names_that_a_flag_gives_go(self):
        self.begin_reclaiming("/dev/shm/r*")
        self.member("job_1").do("put('result'); put('other')")
        self.end("job_1")
        self.assert_left("other")

    @in_namespaces()
    def test_a_cgroup_that_gets_an_old_ones_path_is_another(self):
        node = self.begin_reclaiming()
        self.member("job_1").do("put('old')")
        until(lambda: "cgroup" in self.goes("old"))
        self.pause(node)
        self.end("job_1")
        until(lambda: not self.command("rmdir", self.cgroups / "job_1", check=False).returncode)
        successor = self.member("job_1").do("pass")
        self.resume(node)
        self.assert_goes("old")
        successor.do("put('new')")
        self.assert_left("new")

    @in_namespaces()
    def test_what_is_in_use_waits_for_its_last_user(self):
        self.begin_reclaiming()
        self.member("job_1").do("put('mapped')").do(TREE)
        reader = self.outsider(ALICE).do(
            "map_and_close(os.open('/dev/shm/mapped', 2)); os.chdir('/dev/shm/tree/deep')"
        )
        self.end("job_1")
        self.assert_left("mapped", "tree")
        self.assertIn("not while it is in use", self.goes("mapped"))
        reader.kill()
        self.assert_goes("mapped")
        self.assert_goes("tree")

    @in_namespaces()
    def test_what_a_second_job_has_read_or_added_to_waits_for_that_job(self):
        self.begin_reclaiming()
        self.member("job_1").do("put('data'); os.mkdir('/dev/shm/alice')").do(TREE)
        self.await_a_round()
        self.member("job_2").do("put('data'); put('tree/deep/file'); put('alice/own')")
        self.end("job_1")
        self.assert_left("data", "tree", "alice")
        self.end("job_2")
        self.assert_left()

    @in_namespaces()
    def test_a_use_right_after_the_create_counts(self):
        self.begin_reclaiming()
        first, second = self.member("job_1").do("pass"), self.member("job_2").do("pass")
        service = self.outsider(ALICE).do("pass")
        first.do("put('data'); put('log'); put('scratch')").do(TREE)
        second.do("open('/dev/shm/data').close(); open('/dev/shm/tree/deep/file').close()")
        service.do("with open('/dev/shm/log', 'a') as log: log.write('mine')")
        self.end("job_1")
        self.assert_left("data", "tree", "log")
        self.end("job_2")
        self.assert_left("log")

    @in_namespaces()
    def test_any_job_that_looks_into_it_counts_and_a_tracker_keeps_no_job_alive(self):
        self.begin_reclaiming()
        self.member("job_1").do("put('data')").do(TREE)
        self.await_a_round()
        reader = self.member("job_2", env={"SHMWARDEN_DIR": "/somewhere"})
        reader.do("open('/dev/shm/data').close(); os.listdir('/dev/shm/tree/deep')")
        self.end("job_1")
        self.assert_left("data", "tree")
        self.ask(ALICE, "stop")
        in_job = [*self.inside("job_2"), *as_user(ALICE), self.installed]
        self.command(*in_job, "sweep", env={"SHMWARDEN_IDLE": "never"})
        reader.kill()
        self.assert_left()
        self.assertTrue((self.cgroups / "job_2/cgroup.procs").read_text())

    @in_namespaces()
    def test_a_restarted_node_reclaims_for_jobs_that_ended_meanwhile(self):
        node = self.begin_reclaiming()
        self.member("job_1").do("put('file'); os.mkdir('/dev/shm/changed')").do(TREE)
        self.member("job_2").do("put('second')")
        self.await_a_round()
        node.terminate()
        node.wait()
        self.outsider(ALICE).do("put('changed/precious')")
        self.end("job_1")
        self.start_node(*self.flags)
        self.assert_left("changed", "second")
        self.end("job_2")
        self.assert_left("changed")


@needs_root
@needs_fanotify
@needs_cgroups
class Spared(_Reclaiming):
    @in_namespaces()
    def test_a_job_gains_nothing_that_was_there_before(self):
        self.begin_reclaiming()
        self.outsider(ALICE).do(
            "put('settings'); put('linked'); put('moved'); put('filed'); os.mkdir('/dev/shm/home')"
        ).kill()
        self.await_a_round()
        self.member("job_1").do("""
            os.chdir("/dev/shm")
            put("draft"); os.rename("draft", "settings")
            os.link("linked", "relinked"); os.unlink("linked")
            os.rename("moved", "removed")
            os.mkdir("box"); os.rename("filed", "box/filed")
            put("home/inner")
            for _ in range(2): put("draft"); os.rename("draft", "own")
        """)
        self.end("job_1")
        self.assert_left("settings", "relinked", "removed", "box", "home")

    @in_namespaces()
    def test_what_may_hold_the_only_copy_of_older_data_stays(self):
        self.begin_reclaiming()
        (self.dir / "home").mkdir()
        os.chown(self.dir / "home", ALICE, ALICE)
        connect = "import sqlite3; db = sqlite3.connect('/dev/shm/db', isolation_level=None)"
        user = self.outsider(ALICE).do(connect)
        user.do("db.executescript('pragma journal_mode=wal; create table t(x)'); db.close()")
        user.do("for name in ('notes', 'refreshed', 'linked'): put(name)")
        user.do(f"put({str(self.dir / 'home/only')!r}, {20 << 20})")
        self.await_a_round()
        job = self.member("job_1").do(connect).do("db.execute('insert into t values (1)')")
        job.do("assert not os.system('mv home/only /dev/shm; cd /dev/shm; gzip notes')")
        job.do("os.chdir('/dev/shm'); os.unlink('refreshed'); put('refreshed'); put('scratch')")
        job.do("os.mkdir('box'); os.link('linked', 'box/a'); os.unlink('linked')")
        self.end("job_1")
        self.assert_left("db", "db-wal", "db-shm", "notes.gz", "only", "refreshed", "box")
        self.assertEqual(user.do(connect).eval("db.execute('select * from t').fetchall()"), [[1]])

    @in_namespaces()
    def test_a_link_to_what_is_younger_than_its_linker_and_not_the_jobs_stays(self):
        self.begin_reclaiming()
        job = self.member("job_1").do("os.chdir('/dev/shm'); put('own')")
        job.do("os.mkdir('box'); os.mkdir('crate')")
        self.outsider(ALICE).do("os.mkdir('/dev/shm/old'); put('a'); put('b'); put('old/c')")
        self.outsider(ALICE).do("put('old/d')")
        links = {"a": "top", "b": "box/b", "old/c": "out", "old/d": "crate/d", "own": "scratch"}
        for source, link in links.items():
            job.do(f"os.link({source!r}, {link!r}); os.unlink({source!r})")
        self.end("job_1")
        self.assert_left("top", "box", "crate", "old", "out")

    @in_namespaces()
    def test_what_is_packed_while_the_node_is_a_moment_behind_stays(self):
        node = self.begin_reclaiming()
        self.outsider(ALICE).do("put('notes')")
        job = self.member("job_1").do("os.chdir('/dev/shm')")
        self.pause(node)
        job.do("os.open('notes', os.O_RDONLY); put('notes.gz'); os.unlink('notes')")
        self.resume(node)
        self.await_a_round()
        self.end("job_1")
        self.assert_left("notes.gz")

    @in_namespaces()
    def test_what_is_kept_stays_when_it_is_renamed_or_saved_again(self):
        self.begin_reclaiming()
        job = self.member("job_1").do("os.chdir('/dev/shm')").do(TREE)
        job.do("for name in ('draft', 'saved', 'remade', 'scratch'): put(name)")
        self.ask(ALICE, "keep", "draft", "saved", "remade", SHM / "tree/deep/file")
        job.do("os.rename('draft', 'final'); os.rename('tree', 'set')")
        job.do("put('new'); os.rename('new', 'saved'); os.unlink('remade'); put('remade')")
        self.end("job_1")
        self.assert_left("final", "set", "saved", "remade")

    @in_namespaces()
    def test_what_is_kept_stays_under_a_new_link_and_so_does_a_kept_links_new_target(self):
        self.begin_reclaiming()
        job = self.member("job_1").do("os.chdir('/dev/shm'); os.mkdir('run')")
        job.do("for name in ('draft', 'one', 'two', 'three', 'scratch'): put(name)")
        job.do("os.symlink('one', 'latest')")
        self.ask(ALICE, "keep", "draft", "latest", SHM / "run")
        job.do("os.link('draft', 'best'); os.unlink('draft')")
        job.do("os.symlink('./two', 'new'); os.rename('new', 'latest')")
        job.do("os.symlink('../three', 'run/last')")
        self.end("job_1")
        self.assert_left("best", "latest", "one", "two", "three", "run")

    @in_namespaces()
    def test_a_rule_file_keeps_for_a_program_that_is_not_wrapped(self):
        self.begin_reclaiming()
        home = self.dir / "home"
        (home / ".config/shmwarden").mkdir(parents=True)
        (home / ".config/shmwarden/rules.toml").write_text(
            '[[rule]]\nkeep = "*.ckpt"\n[[rule]]\nkeep = "psm_c"\n'
        )
        (self.dir / "passwd").write_text(f"alice:x:{ALICE}:{ALICE}::{home}:/bin/sh\n")
        self.command("mount", "--bind", self.dir / "passwd", "/etc/passwd")
        self.member("job_1").do(TREE).do("put('tree/b.ckpt'); put('a.ckpt'); put('scratch')")
        self.outsider(ALICE).do("put('psm_c')")
        self.end("job_1")
        self.assert_left("a.ckpt", "psm_c", "tree")
        self.ask(0, "clean", "--all-users", "--older-than", "0", "-y", "*")
        self.assert_left("a.ckpt", "psm_c", "tree")

    @in_namespaces()
    def test_what_anyone_outside_a_job_has_a_hand_in_stays(self):
        self.begin_reclaiming()
        self.member("job_1").do("put('result'); put('given'); put('log')").do(TREE)
        self.await_a_round()
        self.outsider(ALICE).do("with open('/dev/shm/log', 'a') as log: log.write('mine')")
        self.outsider(ALICE).do(
            "os.rename('/dev/shm/result', '/dev/shm/saved'); put('tree/deep/notes')"
        )
        os.chown(SHM / "given", BOB, BOB)
        self.end("job_1")
        self.assert_left("saved", "tree", "given", "log")
        self.assertIn("no job was seen to make", self.goes("tree"))

    @in_namespaces()
    def test_what_has_no_known_maker_stays(self):
        node = self.begin_reclaiming()
        self.pause(node)
        self.member("job_1").do("put('unseen')").kill()
        self.resume(node)
        self.assert_left("unseen")

    @in_namespaces()
    def test_a_maker_that_has_left_its_cgroup_keeps_its_object(self):
        self.begin_reclaiming()
        daemon = self.member("job_1").do("put('a')")
        until(lambda: "cgroup" in self.goes("a"))
        (self.cgroups / "cgroup.procs").write_text(str(daemon.pid))
        self.assert_left("a")
        daemon.kill()
        self.assert_goes("a")

    @in_namespaces()
    def test_the_users_own_records_outrank_it_though_their_tracker_died_with_the_job(self):
        self.begin_reclaiming()
        heir = self.outsider(ALICE).do("pass")
        job = self.wrapped(ALICE, "--keep", "by_flag", prefix=self.inside("job_1"))
        job.do("make('unregistered')").do(keep("unregistered")).do("make('owned')").do(TREE)
        job.do("for name in ('by_flag', 'by_command', 'inherited', 'left'): put(name)")
        in_job = [*self.inside("job_1"), *as_user(ALICE), self.installed]
        self.command(*in_job, "keep", "by_command", SHM / "tree/deep/file")
        self.command(*in_job, "track", "inherited", "--pid", heir.pid)
        self.end("job_1")
        self.assert_goes("left")
        self.assert_left("unregistered", "by_flag", "by_command", "inherited", "tree")

    @in_namespaces()
    def test_nothing_goes_while_the_users_records_cannot_be_read(self):
        self.begin_reclaiming()
        self.ask(ALICE, "sweep")
        self.ask(ALICE, "stop")
        (SHM / f".shmwarden-{ALICE}").chmod(0o777)
        self.member("job_1").do("put('hers')")
        self.member("job_2", env={"SHMWARDEN_DIR": "/somewhere"}).do("put('elsewhere')")
        self.end(".")
        self.await_a_round(BOB)
        until(lambda: "is open to other users" in (self.dir / "node.log").read_text(), "a refusal")
        self.assertTrue((SHM / "hers").exists())
        (SHM / f".shmwarden-{ALICE}").chmod(0o700)
        self.assert_goes("hers")
        self.assert_left("elsewhere")

    @in_namespaces()
    def test_a_slurm_job_that_may_be_empty_between_its_steps_is_left_alone(self):
        self.begin_reclaiming()
        self.member("job_1/step_0", env={"SLURM_STEP_ID": "0"}).do("put('staged')")
        self.end("job_1")
        self.assert_left("staged")
        self.assertIn("PrologFlags=Contain", self.goes("staged"))

    @in_namespaces()
    def test_roots_clean_spares_what_a_running_job_has_staged(self):
        node = self.begin_reclaiming()
        self.member("job_1").do("pass")
        stager = self.member("job_1").do("put('psm_staged')")
        self.catch_up()
        stager.finish()
        self.assertIn(
            "its job may still need",
            self.ask(0, "clean", "--all-users", "--older-than", "0", "-y", "*").stdout,
        )
        self.pause(node)
        refused = self.ask(0, "clean", "--all-users", "--older-than", "0", "-y", check=False)
        self.resume(node)
        self.assertIn("has not answered", refused.stderr)
        self.assert_left("psm_staged")
