"""The Grafana dashboard's queries, put to a real Prometheus that scrapes a whole node's metrics."""

import contextlib
import http.client
import json
import urllib.parse

from tests.ecosystem.monitoring.test_prometheus import PORT, WRITER, ExporterCase
from tests.ecosystem.servers import AS_NOBODY, RECIPES
from tests.support import in_namespaces, until
from tests.support.node import needs_fanotify
from tests.support.users import OUTSIDER, SYSTEM_PYTHON

PANELS = json.loads((RECIPES / "grafana/dashboard.json").read_text())["panels"]
SERVER_PORT = 9090
SCRAPE = {
    "job_name": "node",
    "scrape_interval": "200ms",
    "static_configs": [{"targets": [f"127.0.0.1:{PORT}"]}],
}


def values_of(expression):
    query = urllib.parse.urlencode({"query": expression.replace("$instance", ".*")})
    connection = http.client.HTTPConnection("127.0.0.1", SERVER_PORT, timeout=10)
    with contextlib.closing(connection), contextlib.suppress(ConnectionRefusedError, ValueError):
        connection.request("GET", f"/api/v1/query?{query}")
        return [
            float(one["value"][1]) for one in json.load(connection.getresponse())["data"]["result"]
        ]


@needs_fanotify
class DashboardTest(ExporterCase):
    @in_namespaces("64m")
    def test_every_panel_has_data_and_shows_the_culprit(self):
        self.start_exporter()
        del self.env["SHMWARDEN_DIR"]
        self.server("node.log", "shmwarden", "node")
        until(lambda: self.query("status")["node"], "the node")
        culprit = self.program(
            OUTSIDER, run=None, prefix=AS_NOBODY, python=SYSTEM_PYTHON, env={"SLURM_JOB_ID": "81"}
        )
        culprit.do(f"hoard('x', {48 << 20}); c.prctl(15, b'a\"\\\\\\n\\xff')")
        self.command(WRITER, self.textfiles, "--all-users")
        self.command(
            "promtool", "check", "metrics", input=next(self.textfiles.iterdir()).read_text()
        )
        (self.dir / "prometheus.yml").write_text(json.dumps({"scrape_configs": [SCRAPE]}))
        self.server(
            "prometheus.log",
            "prometheus",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{SERVER_PORT}",
        )

        shown = {
            (panel["title"], target["legendFormat"]): until(
                lambda one=target: values_of(one["expr"]), target["expr"]
            )
            for panel in PANELS
            for target in panel["targets"]
        }
        highest = {title: max(values) for (title, _), values in shown.items()}
        for title in ("By user", "By Slurm job", "Holders of unlinked memory"):
            self.assertEqual(highest[title], 48 << 20)
        self.assertAlmostEqual(highest["How full /dev/shm is"], 0.75, delta=0.02)
        self.assertEqual(highest["Nodes where shmwarden node is down"], 0)
