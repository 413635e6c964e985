"""`queuewhy serve` as a process of its own, on loopback."""

import subprocess

from support.commands import COMMAND
from support.processes import WEB, eventually, free_port, stop


class Service:
    def __init__(self, db, *flags, scheme="http", web=WEB):
        self.db, self.flags, self.web, self.address = db, flags, web, f"127.0.0.1:{free_port()}"
        self.url, self._log = f"{scheme}://{self.address}", db.with_suffix(".log")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, failure, *_):
        stop(self.process)
        if failure:
            print(self.log)
        assert "Traceback" not in self.log, self.log

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        command = [*COMMAND, "serve", "--db", self.db, "--listen", self.address, *self.flags]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(command, stderr=log)

    def ready(self):
        eventually(lambda: self.process.poll() is not None or self.get("/readyz").status == 200)
        assert self.process.poll() is None, self.log
        return self

    def problems(self):
        return " ".join(self.get("/readyz").json()["problems"].values())

    def get(self, path, token=None, **headers):
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        return self.web.request("GET", self.url + path, headers=headers)

    def api(self, path, token=None):
        response = self.get(f"/api/v1/{path}", token)
        assert response.status == 200, response.data
        return response.json()
