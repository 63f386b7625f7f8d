"""Times contenders in turns, so that a noisy machine is equally unkind to all."""

import argparse
import multiprocessing
import os
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

Contender = Callable[[], int]
"""Does some work to its end, and returns the number of images."""


class Rates(NamedTuple):
    """Images per CPU-second and per second, in each round."""

    cpu: list[float]
    wall: list[float]

    def cells(self) -> list[str]:
        spread = f"{figure(min(self.cpu))} to {figure(max(self.cpu))}"
        return [f"{figure(self.median('cpu'))} ({spread})", figure(self.median("wall"))]

    def median(self, clock: str) -> float:
        return statistics.median(getattr(self, clock))

    def ratio(self, other: "Rates", clock: str = "cpu") -> float:
        """The median of the rounds' ratios."""
        pairs = zip(getattr(self, clock), getattr(other, clock), strict=True)
        return statistics.median(a / b for a, b in pairs)

    def over(self, other: "Rates", clock: str = "cpu") -> str:
        return f"{self.ratio(other, clock):.2f}x"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def arguments(description: str | None) -> argparse.ArgumentParser:
    """The options that all benchmarks share."""
    os.environ["NO_GCE_CHECK"] = "true"
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--images", type=Path, help="a folder of JPEG photos")
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each contender's turn")
    return parser


def race(contenders: dict[str, Contender], rounds: int, seconds: float) -> dict[str, Rates]:
    """After one warm-up call, each contender runs for at least `seconds` in each round."""
    rates = {name: Rates([], []) for name in contenders}
    for contender in contenders.values():
        contender()
    for _ in range(rounds):
        for name, contender in contenders.items():
            images, cpu, wall = 0, time.process_time(), time.perf_counter()
            while not images or time.perf_counter() - wall < seconds:
                images += contender()
            rates[name].cpu.append(images / (time.process_time() - cpu))
            rates[name].wall.append(images / (time.perf_counter() - wall))
    return rates


def in_processes(work: Callable[[Any], dict[str, float]], options: argparse.Namespace) -> None:
    """Prints the median and the range of each figure that `work` gives in new processes."""
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as pool:
        runs = [pool.submit(work, options).result() for _ in range(options.processes)]
    rows = []
    for name in runs[0]:
        values = [run[name] for run in runs]
        ends = statistics.median(values), min(values), max(values)
        rows.append(
            [name, "{} ({} to {})".format(*(f"{x:,.{0 if x >= 20 else 2}f}" for x in ends))]
        )
    print_table(["figure", f"median of {len(runs)} processes"], rows)


def wait_until_idle() -> None:
    """Returns once this process's threads have nothing left to do."""
    used = -1.0
    while time.process_time() - used > 0.001:
        used = time.process_time()
        time.sleep(0.02)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def print_setting(*packages: str) -> None:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    installed = {dist.name.lower(): dist.version for dist in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in packages if name in installed)
    print(f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores; {versions}\n")


def photo_paths(folder: Path | None) -> list[Path]:
    """The JPEG files under `folder`, by default the ImageNet sample beside or in the checkout."""
    root = Path(__file__).resolve().parents[1]
    usual = [base / "shared" / "data" / "imagenet_sample" for base in (root.parent, root)]
    for candidate in [folder] if folder else usual:
        if paths := sorted(
            p for p in candidate.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg")
        ):
            return paths
    raise SystemExit(f"No JPEG files in {folder or usual[0]}. Give a folder with --images.")
