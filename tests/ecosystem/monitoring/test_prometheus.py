"""docs/recipes/prometheus, through promtool and a node_exporter on a loopback of its own."""

import contextlib
import http.client
import re
from pathlib import Path

from tests.ecosystem.servers import LIKE_NOBODY, NOBODY, RECIPES, ServerCase
from tests.support import in_namespaces, until

ALERTS = RECIPES / "prometheus/alerts.yml"
WRITER = RECIPES / "prometheus/shmwarden-textfile"
PORT = 9100


def samples(text):
    pairs = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, value in pairs}


def scrape():
    connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=10)
    with contextlib.closing(connection), contextlib.suppress(ConnectionRefusedError):
        connection.request("GET", "/metrics")
        return samples(connection.getresponse().read().decode())


class ExporterCase(ServerCase):
    def start_exporter(self):
        self.isolate()
        self.textfiles = self.dir / "textfiles"
        self.textfiles.mkdir()
        self.server(
            "exporter.log",
            "prometheus-node-exporter",
            f"--web.listen-address=127.0.0.1:{PORT}",
            "--web.disable-exporter-metrics",
            "--collector.disable-defaults",
            "--collector.textfile",
            f"--collector.textfile.directory={self.textfiles}",
        )
        until(scrape, "node_exporter")


class PrometheusTest(ExporterCase):
    def read_back(self):
        self.command(WRITER, self.textfiles)
        scraped = scrape()
        self.assertEqual(scraped["node_textfile_scrape_error"], 0)
        written = {}
        for file in self.textfiles.iterdir():
            self.assertEqual(file.stat().st_mode & 0o777, 0o644)
            written.update(samples(file.read_text()))
        self.assertEqual({k: v for k, v in scraped.items() if k.startswith("shmwarden")}, written)
        return scraped

    def test_the_metrics_pass_promtool_with_and_without_a_tracker(self):
        self.command("promtool", "check", "metrics", input=self.cli("metrics").stdout)
        self.holder()
        self.command("promtool", "check", "metrics", input=self.cli("metrics").stdout)

    def test_the_alerts_pass_promtool(self):
        self.command("promtool", "check", "rules", "--lint-fatal", ALERTS)
        self.command("promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml"))

    def test_the_alerts_name_only_metrics_that_exist(self):
        known = set(re.findall(r"# TYPE (\w+)", self.cli("metrics").stdout))
        self.assertLessEqual(set(re.findall(r"shmwarden_\w+", ALERTS.read_text())), known)

    @in_namespaces()
    def test_node_exporter_shows_a_job_its_orphan_and_their_end(self):
        self.start_exporter()
        held = 'shmwarden_resource_bytes{{kind="shm",state="{}",uid="0"}}'.format
        program = self.program("def work(name): make(name, 8192); park()")
        program.do(f"mp.get_context('fork').Process(target=work, args=[{self.name()!r}]).start()")
        until(lambda: self.read_back()[held("owned")] == 8192, "the worker's segment")
        program.kill()
        until(lambda: self.read_back()[held("orphaned")] == 8192, "the orphan")
        self.cli("reap", program.pid)
        self.assert_goes(self.name())
        self.cli("sweep")
        scraped = self.read_back()
        self.assertEqual(scraped[held("orphaned")], 0)
        self.assertEqual(scraped['shmwarden_reclaimed_bytes_total{uid="0"}'], 8192)
        self.assertEqual(scraped['shmwarden_shm_size_bytes{uid="0"}'], 256 << 20)

    @in_namespaces()
    def test_two_users_share_the_directory(self):
        self.start_exporter()
        self.holder()
        other = {"SHMWARDEN_DIR": "/dev/shm/.shmwarden-other"}
        self.command(*LIKE_NOBODY, WRITER, self.textfiles, env=other)
        scraped = self.read_back()
        self.assertEqual(scraped['shmwarden_up{uid="0"}'], 1)
        self.assertEqual(scraped[f'shmwarden_up{{uid="{NOBODY.pw_uid}"}}'], 0)

    @in_namespaces()
    def test_a_failure_leaves_the_last_file(self):
        self.start_exporter()
        self.holder()
        self.read_back()
        before = {file: file.read_text() for file in self.textfiles.iterdir()}
        Path(self.env["SHMWARDEN_DIR"]).chmod(0o777)  # Which shmwarden refuses.
        self.assertEqual(self.command(WRITER, self.textfiles, check=False).returncode, 1)
        self.assertEqual({file: file.read_text() for file in self.textfiles.iterdir()}, before)
