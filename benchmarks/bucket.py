"""A pack in S3, with 30 ms added to each request, against the disk: python benchmarks/bucket.py

The server is the small one below, since moto's needs more CPU for a request than the loader needs
for a photo. It has one core, and the loader has the others for both sources. Linux only.
"""

import asyncio
import itertools
import multiprocessing
import os
import re
import socket
import ssl
import statistics
import subprocess
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from timing import arguments, in_processes, photo_paths, print_setting, wait_until_idle

PHOTOS = 2048
PASSES = 3  # so that the few batches that are read ahead at either end count for little
WARM_UP = 8  # batches
REQUESTS, BYTES, MOST_WAITING, CPU = range(4)


def serve(listener: socket.socket, options: Namespace, cores: set[int], notes: Any) -> None:
    """Answers S3's HEAD and ranged GET for the files of one folder, from memory."""
    os.sched_setaffinity(0, cores)
    files = {path.name.encode(): memoryview(path.read_bytes()) for path in options.pack.iterdir()}
    loop, waiting = asyncio.new_event_loop(), 0

    class Connection(asyncio.Protocol):
        def connection_made(self, transport: Any) -> None:
            self.transport, self.request = transport, b""
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def data_received(self, data: bytes) -> None:
            nonlocal waiting
            self.request += data
            if self.request.endswith(b"\r\n\r\n"):
                waiting += 1
                notes[MOST_WAITING] = max(notes[MOST_WAITING], waiting)
                loop.call_later(options.delay, self.answer, self.request)
                self.request = b""

        def answer(self, request: bytes) -> None:
            nonlocal waiting
            waiting -= 1
            method, path, _ = request.split(b" ", 2)
            file = files.get(path.rpartition(b"/")[2])
            status, body = ("404 Not Found", b"") if file is None else ("200 OK", file)
            if file and (part := re.search(rb"bytes=(\d+)-(\d+)", request)):
                first, last = map(int, part.groups())
                status = f"206 Partial Content\r\nContent-Range: bytes {first}-{last}/{len(file)}"
                body = file[first : last + 1]
            head = f'HTTP/1.1 {status}\r\nETag: "1"\r\nContent-Length: {len(body)}\r\n\r\n'
            body = body if method == b"GET" else b""
            self.transport.write(head.encode() + body)
            notes[REQUESTS] += 1
            notes[BYTES] += len(body)
            notes[CPU] = time.process_time()

    if tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if options.tls else None:
        tls.load_cert_chain(os.environ["SSL_CERT_FILE"])
    loop.run_until_complete(loop.create_server(Connection, sock=listener, backlog=1024, ssl=tls))
    loop.run_forever()


def turn(source: str, options: Namespace, notes: Any) -> dict[str, float]:
    """A new loader each time, so that none reads ahead in the other's turn."""
    import jaxaug

    size, steps = options.batch_size, PASSES * PHOTOS // options.batch_size
    settings = {"batch_size": size, "size": 224, "training": True, "threads": options.threads}
    batches = iter(jaxaug.data.load(source, **settings))
    marks = []
    for count in (WARM_UP, steps):
        sum(1 for _ in itertools.islice(batches, count))
        marks.append((time.perf_counter(), time.process_time(), notes[CPU], *notes[:2]))
    batches.close()
    wait_until_idle()
    pairs = zip(*marks, strict=True)
    wall, cpu, server, requests, fetched = ((b - a) / (steps * size) for a, b in pairs)
    figures = {"images a second": 1 / wall, "the loader's CPU for an image, ms": 1000 * cpu}
    of_the_server = {
        "the server's CPU for an image, ms": 1000 * server,
        "requests for an image": requests,
        "kB fetched for an image": fetched / 1000,
    }
    return figures | of_the_server if requests else figures


def measure(options: Namespace) -> dict[str, float]:
    """Each figure is the median of this process's rounds."""
    cores = os.sched_getaffinity(0)
    servers, options.threads = {max(cores)}, max(len(cores) - 1, 1)
    os.sched_setaffinity(0, cores - servers or cores)
    listener = socket.create_server(("127.0.0.1", 0))
    address = f"{'https' if options.tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
    os.environ |= {"AWS_ENDPOINT_URL_S3": address, "AWS_EC2_METADATA_DISABLED": "true"}
    os.environ |= {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_REGION": "none"}
    import jaxaug

    jaxaug.data.wait_until_compiled()
    spawning = multiprocessing.get_context("spawn")
    notes = spawning.RawArray("d", 4)
    spawning.Process(target=serve, args=(listener, options, servers, notes), daemon=True).start()
    sources = {"disk": str(options.pack), "S3": "s3://bucket/pack"}
    rounds = []
    for _ in range(options.rounds):
        turns = {side: turn(source, options, notes) for side, source in sources.items()}
        rounds.append({f"{side}: {k}": x for side in turns for k, x in turns[side].items()})
        share = turns["S3"]["images a second"] / turns["disk"]["images a second"]
        rounds[-1]["S3's rate, % of the disk's"] = 100 * share
    figures = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    return figures | {"most requests in flight": notes[MOST_WAITING]}


def make_certificate(folder: Path) -> str:
    """A file with a key and its certificate, for 127.0.0.1."""
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bucket -keyout - -addext"
    made = subprocess.run(
        [*command.split(), "subjectAltName=IP:127.0.0.1"], capture_output=True, check=True
    )
    (file := folder / "tls.pem").write_bytes(made.stdout)
    return str(file)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--delay", type=float, default=0.03, help="in seconds")
    parser.add_argument("--processes", type=int, default=5)
    parser.add_argument("--tls", action="store_true", help="serve HTTPS; needs the openssl command")
    options = parser.parse_args()
    import jaxaug

    print_setting("pyarrow", "tensorstore", "tensorflow")
    photos = itertools.cycle(path.read_bytes() for path in photo_paths(options.images))
    with tempfile.TemporaryDirectory() as scratch:
        if options.tls:
            os.environ["SSL_CERT_FILE"] = make_certificate(Path(scratch))
        items = [(photo, 0) for photo in itertools.islice(photos, PHOTOS)]
        options.pack = Path(scratch, "pack")
        jaxaug.data.pack(items, options.pack, num_classes=1)
        stored = sum(path.stat().st_size for path in options.pack.iterdir())
        print(f"An image has {stored / PHOTOS / 1000:.0f} kB.\n")
        jaxaug.data.wait_until_compiled()
        in_processes(measure, options)


if __name__ == "__main__":
    main()
