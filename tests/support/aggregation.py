"""An API server that has the two authorities of a real cluster: one for its users, and one for itself as a proxy."""

import base64
import secrets

from support.apiserver import ApiServer, openssl
from support.processes import eventually

PROXY_NAME = "front-proxy-client"
API_SERVICE = "/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.queuewhy.io"
_NEW_KEY = "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"


class Authority:
    def __init__(self, folder, name):
        self._folder, self.certificate, self._key = folder, folder / f"{name}.crt", folder / f"{name}.key"
        openssl(*_NEW_KEY, "-subj", f"/CN={name}", "-keyout", self._key, "-out", self.certificate)

    def sign(self, subject, extension="extendedKeyUsage=clientAuth"):
        """Gives the paths of a certificate and its key."""
        made = self._folder / f"{secrets.token_hex(6)}.crt"
        key, signer = made.with_suffix(".key"), ("-CA", self.certificate, "-CAkey", self._key)
        extensions = "-addext", "basicConstraints=CA:FALSE", "-addext", extension
        openssl(*_NEW_KEY, "-utf8", "-subj", subject, *extensions, *signer, "-keyout", key, "-out", made)
        return made, key


class AggregatingServer(ApiServer):
    def __init__(self, folder, *flags):
        self.users, self.proxies, self.services = (Authority(folder, name) for name in ("users", "proxies", "services"))
        self.proxy_certificate = self.proxies.sign(f"/CN={PROXY_NAME}")
        super().__init__(
            folder,
            f"--client-ca-file={self.users.certificate}",
            f"--requestheader-client-ca-file={self.proxies.certificate}",
            f"--requestheader-allowed-names={PROXY_NAME}",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            f"--proxy-client-cert-file={self.proxy_certificate[0]}",
            f"--proxy-client-key-file={self.proxy_certificate[1]}",
            *flags,
        )

    def certificate_user(self, subject):
        """The fields of a kubeconfig's user."""
        certificate, key = self.users.sign(subject)
        return {"client-certificate": str(certificate), "client-key": str(key)}

    def serving_certificate(self):
        return self.services.sign("/CN=queuewhy", "subjectAltName=DNS:on-loopback.queuewhy.svc,IP:127.0.0.1")

    def register(self, port):
        """No pod runs here, so the APIService leads to a Service that stands for the loopback address."""
        service = {"metadata": {"name": "on-loopback"}, "spec": {"type": "ExternalName", "externalName": "127.0.0.1"}}
        self.request("POST", "/api/v1/namespaces/queuewhy/services", service)
        spec = {
            "group": "queuewhy.io",
            "version": "v1alpha1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "service": {"namespace": "queuewhy", "name": "on-loopback", "port": port},
            "caBundle": base64.b64encode(self.services.certificate.read_bytes()).decode(),
        }
        path, _, name = API_SERVICE.rpartition("/")
        self.call("POST", path, {"metadata": {"name": name}, "spec": spec})

    def aggregate(self, port):
        self.register(port)
        eventually(lambda: self.request("GET", "/apis/queuewhy.io/v1alpha1").status == 200)
        accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        headers = {"Authorization": f"Bearer {self.token}", "Accept": accept}
        eventually(lambda: b'"explanations"' in self.web.request("GET", f"{self.url}/apis", headers=headers).data)
