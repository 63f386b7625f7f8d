"""A pack in S3, with 30 ms added to each request, against the disk: python benchmarks/bucket.py

The server is the small one below, since moto's needs more CPU for a request than the loader needs
for a photo. It has one core, and the loader has the others for both sources. With --spare-core the
loader decodes on as many threads as before, but its requests may use the server's core. Linux only.
"""

import asyncio
import itertools
import multiprocessing
import os
import re
import socket
import statistics
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from timing import arguments, photo_paths, print_setting, print_table, wait_until_idle

PHOTOS = 2048
WARM_UP = 8  # batches
REQUESTS, BYTES, MOST_WAITING, CPU = range(4)


def serve(listener: socket.socket, folder: Path, delay: float, cores: set[int], notes: Any) -> None:
    """Answers S3's HEAD and ranged GET for the files of one folder, from memory."""
    os.sched_setaffinity(0, cores)
    files = {path.name.encode(): memoryview(path.read_bytes()) for path in folder.iterdir()}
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
                loop.call_later(delay, self.answer, self.request)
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

    loop.run_until_complete(loop.create_server(Connection, sock=listener, backlog=1024))
    loop.run_forever()


def turn(source: str, options: Namespace, notes: Any) -> dict[str, float]:
    """A new loader each time, so that none reads ahead in the other's turn."""
    import jaxaug

    size, steps = options.batch_size, PHOTOS // options.batch_size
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
    return {
        "images a second": 1 / wall,
        "the loader's CPU for an image, ms": 1000 * cpu,
        "the server's CPU for an image, ms": 1000 * server,
        "requests for an image": requests,
        "kB fetched for an image": fetched / 1000,
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--delay", type=float, default=0.03, help="in seconds")
    parser.add_argument("--spare-core", action="store_true", help="for the loader's requests")
    options = parser.parse_args()
    cores = os.sched_getaffinity(0)
    servers, options.threads = {max(cores)}, max(len(cores) - 1, 1)
    os.sched_setaffinity(0, cores if options.spare_core else cores - servers or cores)
    listener = socket.create_server(("127.0.0.1", 0))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    os.environ |= {"AWS_ENDPOINT_URL_S3": address, "AWS_EC2_METADATA_DISABLED": "true"}
    os.environ |= {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_REGION": "none"}
    import jaxaug

    jaxaug.data.wait_until_compiled()
    print_setting("pyarrow", "tensorflow")
    photos = itertools.cycle(path.read_bytes() for path in photo_paths(options.images))
    spawning = multiprocessing.get_context("spawn")
    notes = spawning.RawArray("d", 4)
    with tempfile.TemporaryDirectory() as scratch:
        items = [(photo, 0) for photo in itertools.islice(photos, PHOTOS)]
        jaxaug.data.pack(items, folder := Path(scratch, "pack"), num_classes=1)
        served = listener, folder, options.delay, servers, notes
        spawning.Process(target=serve, args=served, daemon=True).start()
        sources = str(folder), "s3://bucket/pack"
        rounds = [[turn(x, options, notes) for x in sources] for _ in range(options.rounds)]
        stored = sum(path.stat().st_size for path in folder.iterdir()) / PHOTOS / 1000
    rows = [
        [name, *(f"{statistics.median(x[side][name] for x in rounds):.2f}" for side in (0, 1))]
        for name in rounds[0][0]
    ]
    print_table([f"median of {options.rounds} rounds", "disk", "S3"], rows)
    ratios = sorted(far["images a second"] / near["images a second"] for near, far in rounds)
    print(f"The loader had {len(os.sched_getaffinity(0))} of {len(cores)} cores.")
    print(f"An image has {stored:.2f} kB. Up to {notes[MOST_WAITING]:.0f} requests were in flight.")
    spread = f"{ratios[0]:.0%} to {ratios[-1]:.0%}"
    print(f"S3 runs at {statistics.median(ratios):.0%} of the disk's rate ({spread}).")


if __name__ == "__main__":
    main()
