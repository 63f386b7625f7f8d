"""Emulators of S3 and GCS on 127.0.0.1, behind a proxy that notes each request and can fail it.

They run in a process of their own, since pyarrow holds Python's lock during some requests.
"""

import contextlib
import http.client
import http.server
import json
import logging
import os
import re
import socket
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

from jaxaug.data.storage import buckets

_PER_HOP = ("connection", "content-length", "expect", "transfer-encoding")


class Emulator:
    def __init__(self, scheme):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen([sys.executable, __file__, scheme], **pipes)
        self.scheme, self.host = scheme, self._process.stdout.readline().strip()

    def variables(self):
        """The environment in which a client finds the emulator, and asks no other host."""
        if self.scheme == "gs":
            servers = "STORAGE_EMULATOR_HOST", "TENSORSTORE_GCS_HTTP_URL"
            token = {"GOOGLE_AUTH_TOKEN_FOR_TESTING": "test"}  # or TensorStore would look for one
            return dict.fromkeys(servers, f"http://{self.host}") | token
        return {
            **dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"), f"http://{self.host}"),
            **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "test"),
            **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_REGION": "us-east-1",
        }

    def new_bucket(self):
        name = f"b{uuid.uuid4().hex[:12]}"
        if self.scheme == "s3":
            _ask(self.host, "PUT", f"/{name}")
        else:
            kind = {"Content-Type": "application/json"}
            _ask(self.host, "POST", "/storage/v1/b", json.dumps({"name": name}), kind)
        self.url = f"{self.scheme}://{name}"

    def upload(self, path, name=None):
        """A file or a folder. Returns its URL."""
        path, url = Path(path), f"{self.url}/{name or Path(path).name}"
        for file in filter(Path.is_file, [path, *path.rglob("*")]):
            buckets.write(url + str(file).removeprefix(str(path)), [file.read_bytes()])
        return url

    def watch(self, fault=None, matching="", only=None, delay=0):
        """Starts the notes anew. From now on, each request waits for `delay` seconds.

        `fault` is a status, or "cut" for half of the answer. It strikes the requests whose line in
        the notes has the pattern `matching`: all, or `only` the one of that number, from 0.
        """
        self._tell([fault, matching, only, delay])

    def notes(self):
        """A line for each of the "requests", and "bytes" sent, "most_at_once" and "faults"."""
        return self._tell(None)

    def _tell(self, order):
        print(json.dumps(order), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def close(self):
        self._process.communicate()


def _ask(host, method, path, body=None, headers=None):
    with contextlib.closing(http.client.HTTPConnection(host)) as connection:
        connection.request(method, path, body, headers or {})
        answer = connection.getresponse()
        return answer.status, answer.getheaders(), answer.read()


class _Proxy(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, behind):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behind, self.lock, self.waiting = behind, threading.Lock(), 0
        self.watch(None, "", None, 0)

    def watch(self, fault, matching, only, delay):
        self.fault, self.matching, self.only, self.delay = fault, matching, only, delay
        self.notes, self.matched = {"requests": [], "bytes": 0, "most_at_once": 0, "faults": 0}, 0

    def answer(self, line, *request):
        """The fault, if any, and the status, the headers and the body."""
        with self.lock:
            self.waiting += 1
            self.notes["most_at_once"] = max(self.notes["most_at_once"], self.waiting)
        time.sleep(self.delay)
        with self.lock:
            self.waiting -= 1
            self.notes["requests"].append(line)
            matches = bool(re.search(self.matching, line))
            fault = self.fault if matches and self.only in (None, self.matched) else None
            answer = (fault, [], b"") if isinstance(fault, int) else _ask(self.behind, *request)
            if answer[0] == 206 and "alt=media" in line:
                answer[1].append(self._generation(request[1]))
            self.matched += matches
            self.notes["faults"] += bool(fault)
            self.notes["bytes"] += len(answer[2])
        return fault, *answer

    def _generation(self, path):
        """The header that GCS sends with a download, and that its emulator leaves out."""
        metadata = json.loads(_ask(self.behind, "GET", path.partition("?")[0])[2])
        return "x-goog-generation", metadata["generation"]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # else the client has left
            super().handle_error(request, client_address)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        signed = "signed" if "Authorization" in self.headers else "anonymous"
        line = f"{self.command} {self.path} {self.headers['Range'] or 'whole'} {signed}"
        line += " by tensorstore" * ("tensorstore" in self.headers.get("User-Agent", ""))
        sent = {k: x for k, x in self.headers.items() if k.lower() not in _PER_HOP}
        request = self.command, self.path, self._body() or None, sent
        fault, status, headers, data = self.server.answer(line, *request)
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in _PER_HOP or (self.command, name) == ("HEAD", "Content-Length"):
                self.send_header(name, value)
        if self.command != "HEAD":
            self.send_header("Content-Length", len(data))
        self.end_headers()
        if fault == "cut":
            data, self.close_connection = data[: len(data) // 2], True
        self.wfile.write(data)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body


def _serve(scheme):
    logging.disable(logging.ERROR)  # they log each request, or each missing file
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    if scheme == "s3":
        from moto.server import ThreadedMotoServer

        ThreadedMotoServer("127.0.0.1", port, verbose=False).start()
    else:
        from gcp_storage_emulator.server import create_server

        create_server("127.0.0.1", port, in_memory=True).start()
    proxy = _Proxy(f"127.0.0.1:{port}")
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    print(f"127.0.0.1:{proxy.server_port}", flush=True)
    for order in map(json.loads, sys.stdin):
        with proxy.lock:
            if order:
                proxy.watch(*order)
            print(json.dumps(proxy.notes), flush=True)


if __name__ == "__main__":
    try:
        _serve(sys.argv[1])
    finally:
        os._exit(0)  # the emulators' threads would go on
