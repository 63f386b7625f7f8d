"""Time and memory to open a large COCO file and a large list: python benchmarks/label_files.py

Each is opened at the size of COCO's or ImageNet's training set, and at ten times that, in a new
process. The larger COCO file takes 4 GB of the temporary folder. Linux only.
"""

import json
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import print_table

COCO_IMAGES, COCO_OBJECTS, IMAGENET_IMAGES = 118_287, 860_001, 1_281_167


def write_coco(path: Path, scale: int) -> None:
    """Each object has a polygon of 24 points, which is about COCO's mean."""
    polygon = json.dumps([[100.25 + point for point in range(48)]], separators=(",", ":"))
    categories = json.dumps([{"id": n, "name": f"class {n}"} for n in range(80)])
    with path.open("w") as file:
        file.write(f'{{"categories":{categories},"images":[')
        file.writelines(
            f'{"," * (n > 0)}{{"id":{n},"file_name":"{n:012}.jpg","height":480,"width":640}}'
            for n in range(COCO_IMAGES * scale)
        )
        file.write('],"annotations":[')
        file.writelines(
            f'{"," * (n > 0)}{{"id":{n},"image_id":{n % (COCO_IMAGES * scale)},"iscrowd":0,'
            f'"category_id":{n % 80},"bbox":[10.5,20.5,99.5,80.5],"segmentation":{polygon}}}'
            for n in range(COCO_OBJECTS * scale)
        )
        file.write("]}")


def write_list(path: Path, scale: int) -> None:
    with path.open("w") as file:
        file.write("path,label\n")
        file.writelines(f"{n:012}.jpg,n{n % 1000:08}\n" for n in range(IMAGENET_IMAGES * scale))


def cost_of_opening(path: Path) -> tuple[float, float]:
    """CPU-seconds, and the megabytes by which the process's peak has grown."""
    from jaxaug.data.sources.kinds import open_source

    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    open_source(path, {})
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return time.process_time() - start, grown / 1000


def main() -> None:
    rows = []
    spawning = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as pool,
    ):
        Path(folder, f"{0:012}.jpg").touch()
        for name, write in (("coco.json", write_coco), ("list.csv", write_list)):
            for scale in (1, 10):
                write(path := Path(folder, name), scale)
                seconds, megabytes = pool.submit(cost_of_opening, path).result()
                size = f"{path.stat().st_size / 1e6:,.0f}"
                rows.append([f"{name}, {scale}x", size, f"{seconds:.1f}", f"{megabytes:,.0f}"])
                path.unlink()
    print_table(["file", "MB on the disk", "CPU-seconds", "MB at the peak"], rows)


if __name__ == "__main__":
    main()
