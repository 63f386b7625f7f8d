import os
import pty
import re
import sys
import time
from types import SimpleNamespace

import pytest
from support import tiny_config, write_records

import jaxaug
from jaxaug._util import progress as module
from jaxaug._util.progress import progress
from jaxaug.cli.main import main


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(module, "QUIET_SECONDS", 0.001)


def shown_until(read, wanted):
    text, deadline = "", time.monotonic() + 60
    while wanted not in text:
        assert time.monotonic() < deadline, text
        text += read()
        time.sleep(0.001)
    return text


def test_short_work_shows_nothing(capsys, monkeypatch):
    monkeypatch.setattr(module, "QUIET_SECONDS", 60)
    with progress("Counting", 3, "sheep") as advance:
        advance()
    assert capsys.readouterr() == ("", "")


def test_stderr_may_be_a_loggers_stand_in(impatient, monkeypatch):
    written = []
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=written.append, flush=lambda: None))
    with progress("Waiting"):
        assert shown_until(lambda: "".join(written), "so far").startswith("Waiting: 00:0")


def test_a_log_gets_plain_lines_even_while_the_work_stalls(impatient, tmp_path):
    path = tmp_path / "log"
    with path.open("w") as log, progress("Counting", 3, "sheep", log=log) as advance:
        advance()
        shown_until(path.read_text, "1/3")
    for line in path.read_bytes().decode().split("\n")[:-1]:
        assert re.fullmatch(r"Counting: [01]/3 sheep, [\d:]+ so far, [\d:?]+ left", line)


def test_a_terminal_gets_a_bar(impatient, monkeypatch):
    screen, terminal = pty.openpty()
    with open(terminal, "w", encoding="utf-8") as stream, open(screen, "rb", 0) as output:
        monkeypatch.setattr(sys, "stderr", stream)
        with progress("Counting", 2, "sheep") as advance:
            advance()
            text = shown_until(lambda: os.read(output.fileno(), 999).decode(errors="ignore"), "1/2")
    assert text.startswith("\rCounting: ") and "█" in text and "\n" not in text


@pytest.mark.slow
def test_each_kind_of_long_work_reports(impatient, folder, tmp_path, capsys, monkeypatch):
    from jaxaug.data.sources.tfrecords import record_files

    scan = record_files.record_bounds
    monkeypatch.setattr(record_files, "record_bounds", lambda *a: time.sleep(0.2) or scan(*a))
    jaxaug.data.check(
        write_records(tmp_path / "records", [{"image/encoded": [b""], "image/class/label": [0]}])
    )
    assert "Indexing: 0/1 files" in capsys.readouterr().err

    assert main(["check", str(folder)]) == main(["pack", str(folder), str(tmp_path / "p")]) == 0
    out, err = capsys.readouterr()
    assert re.search(r"Checking: [1-9]\d*/37 images", err) and "so far" not in out
    assert re.search(r"Packing: [1-9]\d*/37 images", err)

    config, workdir = str(tiny_config(folder)), str(tmp_path / "run")
    assert main(["train", "--config", config, "--workdir", workdir, "train.steps=1"]) == 0
    out = capsys.readouterr().out  # beside the lines of the steps
    assert "Compiling the train step: " in out and "Evaluating: 0/5 batches" in out
