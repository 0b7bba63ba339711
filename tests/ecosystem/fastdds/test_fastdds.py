"""Debian's Fast DDS, whose nodes all listen on one segment that the first of them has made."""

import os

from tests.ecosystem.servers import ServerCase, objects
from tests.support import SHM, in_namespaces, until

NATIVE = ["shmwarden", "run", "--native", "--"]
# The nodes of domain 0 announce themselves on this port.
PORT = "fastrtps_port7400"


class FastDdsTest(ServerCase):
    def node(self, name, launcher):
        process = self.server(f"{name}.log", *launcher, os.environ["FASTDDS_NODE"], name)
        self.await_line(name, "ready")
        return process

    def await_line(self, name, line):
        log = self.dir / f"{name}.log"
        until(lambda: line in log.read_text().splitlines(), f"the {name} node to say '{line}'")

    def leave(self, node):
        node.stdin.close()
        self.assertEqual(node.wait(30), 0)

    def kill(self, node):
        node.kill()
        node.wait()

    def three_nodes(self, launcher, end):
        """The first ends before the third starts, so only the second carries the port over."""
        self.isolate()
        first = self.node("first", launcher)
        port = (SHM / PORT).stat().st_ino
        second = self.node("second", launcher)
        self.await_line("first", "discovered second")
        self.await_line("second", "discovered first")

        end(first)
        self.command("shmwarden", "sweep")
        self.assertIn(PORT, objects(), "the port was removed under the second node")
        self.assertEqual((SHM / PORT).stat().st_ino, port)
        if launcher:
            self.assertEqual(self.listed(PORT)["state"], "waiting")

        # From here on Fast DDS may replace the port itself, when it finds a killed listener in it.
        third = self.node("third", launcher)
        self.await_line("third", "discovered second")
        self.await_line("second", "discovered third")
        end(second)
        end(third)

    @in_namespaces()
    def test_the_port_outlasts_a_node_that_exits(self):
        self.three_nodes(NATIVE, self.leave)
        until(lambda: not objects(), "the segments to go")

    @in_namespaces()
    def test_the_port_outlasts_a_node_that_is_killed(self):
        self.three_nodes(NATIVE, self.kill)
        until(lambda: not objects(), "the segments to go")

    @in_namespaces()
    def test_killed_nodes_leak_without_shmwarden(self):
        self.three_nodes([], self.kill)
        self.assertTrue(objects(), "the nodes show nothing")
        print(f"[leaked {len(objects())} objects] ", end="", flush=True)
