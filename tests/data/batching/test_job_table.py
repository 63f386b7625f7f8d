"""What the compiled code does alone, and what it leaves to Python."""

import os

import pytest
from support import assert_same, encoded, load, tagged, write_records

import jaxaug
from jaxaug import InputError
from jaxaug._util import stalls
from jaxaug.data.batching import job_table
from jaxaug.data.sources.common.image_files import Files
from jaxaug.data.sources.tfrecords.source import Records


@pytest.fixture
def jpegs(tmp_path):
    for number in range(12):
        (path := tmp_path / f"é {number % 3}" / f"{number}.jpg").parent.mkdir(exist_ok=True)
        path.write_bytes(encoded(tagged(20 * number, (40, 50)), "JPEG"))
    return tmp_path


@pytest.mark.parametrize("mode", [None, "jpg", "raw"])
@pytest.mark.parametrize("options", [{}, {"crop": "distorted_box", "channels": 1}])
def test_python_reads_no_plain_example_and_would_give_the_same(jpegs, mode, options, monkeypatch):
    source = jpegs / ".pack" if mode else jpegs
    if mode:
        jaxaug.data.pack(jpegs, source, mode=mode)
    options = {"class_names": ["é 2", "é 0", "é 1"], "with_index": True, **options}
    by_python = load(source, 3, cache=True, **options)
    for kind in (Files, Records):
        monkeypatch.setattr(kind, "read", lambda *_: pytest.fail("Python has read an example"))
    assert_same(load(source, 3, **options), by_python)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("/dev/zero", path)])
def test_what_is_no_regular_file_is_named(jpegs, make):
    make(jpegs / "odd.jpg")
    (jpegs / "list.csv").write_text("é 0/0.jpg,0\nodd.jpg,1\n")
    with pytest.raises(InputError, match=r"odd\.jpg.*(not a regular file|directory)"):
        load(jpegs / "list.csv")


def test_a_records_label_past_the_classes_is_named(tmp_path):
    image = [encoded(tagged(0), "JPEG")]
    examples = [{"image/encoded": image, "image/class/label": [n]} for n in (1, 2, 4)]
    with pytest.raises(InputError, match="record 2 has label 4"):
        load(write_records(tmp_path / "shard", examples), num_classes=3, label_offset=1)


def test_a_read_that_holds_up_the_compiled_code_is_seen_with_its_name(jpegs, monkeypatch):
    real, seen = job_table.run_jobs.wait(), []

    def held_up(jobs, *rest):
        jobs["reading"][1] = 1
        seen.append((stalls.stuck(0.05), [name for _, name in stalls._reads()]))
        real(jobs, *rest)

    monkeypatch.setattr(job_table.run_jobs, "if_ready", lambda: held_up)
    load(jpegs, batch_size=12, threads=1)
    assert seen[0] == (True, [str(jpegs / "é 0/3.jpg")]) and not stalls.stuck(0.05)
