"""What changes under a running service: its certificate, and the scheduler's image."""

import shutil
import socket
import ssl

from support.apiserver import Player, certificate
from support.cluster import reclaimed
from support.commands import read
from support.processes import eventually, stop
from support.service import Service


def test_a_renewed_certificate_is_served_once_its_key_is_there_too(db, tmp_path):
    (renewed := tmp_path / "renewed").mkdir()
    (made, key), (new_made, new_key) = certificate(tmp_path), certificate(renewed)
    first = made.read_text()
    with Service(reclaimed().ingest(db), "--no-watch", "--no-auth", "--tls-cert", made, "--tls-key", key) as service:
        host, port = service.address.split(":")

        def is_served(pem):
            context = ssl.create_default_context(cadata=pem)
            with socket.create_connection((host, port)) as plain:
                try:
                    context.wrap_socket(plain, server_hostname=host).close()
                except ssl.SSLCertVerificationError:
                    return False
            return True

        eventually(lambda: "Serving" in service.log)
        assert is_served(first)
        shutil.copy(new_made, made)
        assert is_served(first)
        assert "The earlier certificate stays in use" in service.log
        key.unlink()
        assert is_served(first)
        shutil.copy(new_key, key)
        assert is_served(new_made.read_text())
        assert not is_served(first)


def test_a_version_that_the_image_no_longer_names_is_unknown(shared_server, db):
    server, deployment = shared_server, ("deployment", "kueue-controller-manager", "-n", "kueue-system")
    server.install()
    server.kubectl("create", "namespace", "kueue-system")
    server.kubectl("create", *deployment, "--image=kueue:v0.14.8")
    Player(server).play(reclaimed().lines)
    with Service(db, "--kubeconfig", server.root, "--no-auth") as service:
        eventually(lambda: service.ready().api("state")["scheduler"]["version"] == "v0.14.8")
        stop(service.process)  # It would take half a minute to look again.
        server.kubectl("set", "image", *deployment, f"kueue=kueue@sha256:{'0' * 64}")
        service.start()
        eventually(lambda: service.ready().api("state")["scheduler"]["version"] is None)
        assert "names no version, so it is unknown" in service.log
    assert "Kueue of unknown version" in read(db, "state")
