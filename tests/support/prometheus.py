"""A real Prometheus on loopback, which is configured as its operator would from a ServiceMonitor."""

import json
import subprocess

from support.processes import WEB, eventually, free_port, stop


class Prometheus:
    def __init__(self, folder, monitor, rules, targets, read_secret):
        self._folder, self.address = folder, f"127.0.0.1:{free_port()}"
        (endpoint,) = monitor["endpoints"]
        token, tls = endpoint["authorization"]["credentials"], endpoint["tlsConfig"]
        (folder / "ca.crt").write_bytes(read_secret(tls["ca"]["secret"]["name"])[tls["ca"]["secret"]["key"]])
        (folder / "rules.json").write_text(json.dumps(rules))
        job = {
            "job_name": "queuewhy",
            "scheme": endpoint["scheme"],
            "authorization": {"credentials": read_secret(token["name"])[token["key"]].decode()},
            "tls_config": {"ca_file": "ca.crt", "server_name": tls["serverName"]},
            "static_configs": [{"targets": targets}],
        }
        intervals = {"scrape_interval": "2s", "evaluation_interval": "500ms"}
        config = {"global": intervals, "rule_files": ["rules.json"], "scrape_configs": [job]}
        (folder / "prometheus.json").write_text(json.dumps(config))

    def __enter__(self):
        flags = "--config.file=prometheus.json", "--storage.tsdb.path=tsdb", f"--web.listen-address={self.address}"
        with (self._folder / "prometheus.log").open("w") as log:
            self._process = subprocess.Popen(["prometheus", *flags], cwd=self._folder, stderr=log)
        return self

    def __exit__(self, *_):
        stop(self._process)

    def ready(self):
        return eventually(lambda: WEB.request("GET", f"http://{self.address}/-/ready").status == 200)

    def api(self, path, **fields):
        response = WEB.request("GET", f"http://{self.address}/api/v1/{path}", fields=fields)
        assert response.status == 200, response.data
        return response.json()["data"]

    def query(self, expression):
        """Gives each series' value by its labels' values, in the order of the labels' names."""
        series = self.api("query", query=expression)["result"]
        return {tuple(value for _, value in sorted(one["metric"].items())): float(one["value"][1]) for one in series}
