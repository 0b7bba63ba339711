"""The socket, as a client in any language sees it."""

import base64
import json
import os
import re
import signal
import socket

import jsonschema

from tests.support import ROOT, SHM, Case, until

SCHEMA = json.loads((ROOT / "schema/protocol.schema.json").read_text())


def validate(line, definition):
    jsonschema.validate(line, {"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{definition}"})


class Protocol(Case):
    def test_a_bare_socket_can_register_query_and_unregister(self):
        client, name = self.connect(), self.segment(size=5000)
        reply = client.ask("register", kind="shm", name=f"/{name}", role="creator")
        self.assertEqual(reply, {"id": 1, "ok": True})
        (row,) = client.must("list")["resources"]
        self.assertEqual((row["name"], row["bytes"]), (f"/{name}", 5000))
        self.assertEqual(row["owner"]["pid"], os.getpid())
        (SHM / name).unlink()
        client.must("unregister", kind="shm", name=name)
        self.assertEqual(client.must("list")["resources"], [])

    def test_replies_and_events_follow_the_schema(self):
        watcher, client = self.connect(), self.connect()
        watcher.must("watch")
        self.holder("gone").kill()
        self.holder("here")
        for op in ["sweep", "hello", "status", "list", "jobs", "history", "dance"]:
            validate(client.ask(op), "reply")
        events = [watcher.read() for _ in range(3)]
        self.assertEqual(
            [one["event"] for one in events], ["registered", "reclaimed", "registered"]
        )
        for event in events:
            validate(event, "event")
        ops = SCHEMA["$defs"]["request"]["properties"]["op"]["enum"]
        self.assertCountEqual(client.must("hello")["capabilities"], ops)

    def test_the_documented_exchange_works(self):
        client, name = self.connect(), self.segment()
        text = (ROOT / "docs/protocol.md").read_text().replace("/frames", f"/{name}")
        exchanges = re.findall(r"^→ (.*)\n← (.*)$", text, re.MULTILINE)
        self.assertGreaterEqual(len(exchanges), 4)
        for request, shown in exchanges:
            if '"ok":true' in shown:
                validate(json.loads(request), "request")
            client.socket.sendall(request.encode() + b"\n")
            self.assertEqual(client.read()["ok"], '"ok":true' in shown)

    def test_bad_input_gets_a_code_and_a_cause_and_the_connection_goes_on(self):
        client, name = self.connect(), self.segment()
        client.socket.sendall(b"not json\n")
        self.assertEqual(client.read()["error"]["code"], "bad-json")
        good = {"op": "register", "kind": "shm", "name": name, "role": "creator"}
        for change, code, cause in [
            ({"op": "dance"}, "unknown-op", "dance"),
            ({"kind": "pipe"}, "unknown-kind", "pipe"),
            ({"role": "boss"}, "unknown-role", "boss"),
            ({"lifetime": "ever"}, "unknown-lifetime", "ever"),
            ({"name": self.name("absent")}, "not-found", "absent"),
            ({"name": "/a/b"}, "bad-name", "second '/'"),
            ({"pid": 2**22 + 1}, "no-process", "not running"),
        ]:
            error = client.ask(**{**good, **change})["error"]
            self.assertEqual(error["code"], code)
            self.assertIn(cause, error["message"])
        client.must(**good)

    def test_loose_spelling_is_accepted(self):
        client, name = self.connect(), self.segment()
        line = {"extra": [1, {}], "name": name, "kind": "shm", "op": "register", "id": "x"}
        client.socket.sendall(b"\n \r\n" + json.dumps(line).encode() + b"\r\n")
        self.assertEqual(client.read(), {"id": "x", "ok": True})

    def test_only_requests_with_an_id_are_answered_and_in_order(self):
        client, name = self.connect(), self.segment()
        subject = {"kind": "shm", "name": name}
        requests = [{"op": "register", **subject}, {"op": "dance"}, {"id": 1, "op": "sweep"}]
        requests += [{"id": 2, "op": "list"}, {"id": 3, "op": "unregister", **subject}]
        requests += [{"id": 4, "op": "list"}]
        client.socket.sendall("\n".join(map(json.dumps, requests)).encode())
        client.socket.shutdown(socket.SHUT_WR)
        replies = list(iter(client.read, None))
        self.assertEqual([reply["id"] for reply in replies], [1, 2, 3, 4])
        self.assertEqual([replies[at]["resources"][0]["state"] for at in (1, 3)], ["owned", "kept"])

    def test_a_name_that_is_not_utf8_travels_as_base64(self):
        name = os.fsencode(self.segment(os.fsdecode(b"\xff\n")))
        encoded = base64.b64encode(b"/" + name).decode()
        client = self.connect()
        client.must("register", kind="shm", name_base64=encoded)
        self.assertEqual(client.must("list")["resources"][0]["name_base64"], encoded)

    def test_pages_cover_every_row_once(self):
        client = self.connect()
        names = [f"/{self.segment(str(number), 1)}" for number in range(25)]
        for name in names:
            client.send(op="register", kind="shm", name=name)
        seen, page = [], {"next": 0}
        while page["next"] is not None:
            page = client.must("list", after=page["next"], limit=10)
            self.assertLessEqual(len(page["resources"]), 10)
            seen += [row["name"] for row in page["resources"]]
        self.assertEqual(seen, names)


class Senders(Case):
    CONNECT = """
        import socket
        def connect(path):
            global link
            link = socket.socket(socket.AF_UNIX)
            link.connect(path)
        def tell(op, name, **more):
            link.sendall(json.dumps(dict(op=op, kind="shm", name=name, **more)).encode() + b"\\n")
    """

    def sender(self):
        self.connect()
        return self.program(self.CONNECT, run=None).do(f"connect('{self.scope()}/socket')")

    def test_closing_the_connection_is_not_death(self):
        name = self.segment()
        program = self.sender().do(f"tell('register', {name!r}); link.close()")
        self.assert_stays(name)
        program.kill()
        self.assert_goes(name)

    def test_what_a_dead_client_wrote_counts_before_its_death(self):
        kept, dropped = self.segment("kept"), self.segment("dropped")
        program = self.sender().do(f"tell('register', {kept!r}, id=1); link.recv(99)")
        tracker = self.tracker()
        self.signal([tracker], signal.SIGSTOP)
        program.do(f"connect(link.getpeername()); tell('unregister', {kept!r})")
        program.do(f"tell('register', {dropped!r})").kill()
        self.signal([tracker], signal.SIGCONT)
        self.assert_goes(dropped)
        self.assert_stays(kept)

    def test_a_fork_that_shares_the_connection_speaks_for_itself(self):
        name = self.segment()
        program = self.sender()
        program.do(f"if os.fork() == 0: tell('register', {name!r}); park()")
        child = until(lambda: self.listed(name))["owner"]["pid"]
        program.kill()
        self.assert_stays(name)
        self.signal([child], signal.SIGKILL)
        self.assert_goes(name)

    def test_an_answered_register_survives_through_sqlite_alone(self):
        name = self.segment()
        program = self.sender().do(f"tell('register', {name!r}, id=1); link.recv(99)")
        journals = self.scope() / "journals"
        self.kill_trackers(program.pid)
        self.assertEqual(list(journals.iterdir()), [])
        self.assertTrue((SHM / name).exists())
        self.assertEqual([row["name"] for row in self.query("history")], [f"/{name}"])
        self.assertFalse((SHM / name).exists())
