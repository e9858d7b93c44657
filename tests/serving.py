"""The real `vibmon serve` as a child process, and a client for it."""

import subprocess
from contextlib import contextmanager

import httpx

from running import VIBMON


@contextmanager
def serving(*options, listen="127.0.0.1:0"):
    """A client that holds the CSRF token. `process` is the server, which must end cleanly."""
    command = [VIBMON, "serve", "--listen", listen, *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = process.stderr.readline()
            assert said.startswith("The page is at"), said + process.stderr.read()
            url = f"http://127.0.0.1:{httpx.URL(said.split()[-1]).port}"
            with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
                client.headers["X-CSRF-Token"] = client.get("/api/session").json()["csrf_token"]
                client.process = process
                yield client
        finally:
            process.terminate()
        log = process.stderr.read()
        assert process.wait() == 0 and not log, log
