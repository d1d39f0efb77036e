"""A real Solr on loopback."""

import base64
import contextlib
import hashlib
import http.client
import json
import os
import shutil
import threading
from urllib.parse import urlencode

from tests.services.servers.programs import find_free_port, install_conda_package, run_server


class Solr:
    """A Solr client with one persistent connection per thread."""

    def __init__(self, port, home, configuration, login):
        self.port, self.url = port, f"http://127.0.0.1:{port}/solr"
        self._home, self._configuration = home, configuration
        self.authorization = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"} if login else {}
        self._thread_state = threading.local()

    def send_request(self, path, body=None, **parameters):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection = vars(self._thread_state).pop("connection", None) or http.client.HTTPConnection(
            "127.0.0.1", self.port
        )
        headers = {"Content-Type": "application/json"} | self.authorization
        connection.request("POST" if data else "GET", f"/solr/{path}?{urlencode(parameters, True)}", data, headers)
        response = connection.getresponse()
        text, self._thread_state.connection = response.read(), connection
        if response.status != 200:
            raise ConnectionError(f"Solr returned HTTP {response.status}: {text[:1000]!r}")
        return json.loads(text)

    def is_ready(self):
        with contextlib.suppress(ConnectionError):
            return bool(self.send_request("admin/info/system"))
        return False

    def create_collection(self, name):
        """Create a collection with the default configset (two shards in SolrCloud), and return its URL."""
        if self.send_request("admin/info/system")["mode"] == "solrcloud":
            self.send_request("admin/collections", action="CREATE", name=name, numShards=2)
        else:
            shutil.copytree(self._configuration, self._home / name / "conf")
            self.send_request("admin/cores", action="CREATE", name=name, instanceDir=name)
        return f"{self.url}/{name}"


def _build_security_config(login):
    user, _, password = login.partition(":")
    salt = os.urandom(16)
    digest = hashlib.sha256(hashlib.sha256(salt + password.encode()).digest()).digest()
    secret = " ".join(base64.b64encode(part).decode() for part in (digest, salt))
    return {"authentication": {"class": "solr.BasicAuthPlugin", "blockUnknown": True, "credentials": {user: secret}}}


@contextlib.contextmanager
def run_solr(directory, login=None, cloud=False):
    """Yield a `Solr` client. `login` is USER:PASSWORD, and is supported only if `cloud` is False."""
    prefix, port, home = install_conda_package("apache-solr=10"), find_free_port(), directory / "home"
    home.mkdir(parents=True)
    if login:
        (home / "security.json").write_text(json.dumps(_build_security_config(login)))
    settings = {"JAVA_HOME": prefix / "lib/jvm", "LOGS_DIR": directory, "PID_DIR": directory, "HOST_BIND": "127.0.0.1"}
    environment = os.environ | {f"SOLR_{name}": str(value) for name, value in settings.items()}
    flags = f"start -f --force --host 127.0.0.1 -p {port} -m 2g".split() + ([] if cloud else ["--user-managed"])
    solr = Solr(port, home, prefix / "libexec/apache-solr/server/solr/configsets/_default/conf", login)
    with run_server(
        [prefix / "bin/solr", *flags, "--solr-home", home], directory / "log", solr.is_ready, env=environment
    ):
        yield solr
