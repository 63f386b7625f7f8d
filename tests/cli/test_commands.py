import subprocess
import sys
from importlib import metadata

import jax
import numpy as np
import pytest
from PIL import Image
from support import tiny_config

import jaxaug
from jaxaug.cli.main import main
from jaxaug.train.config import load_config


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("pack --help", "--max-resolution"),
        ("--version", f"jaxaug {metadata.version('jaxaug')}\n"),
        ("pack a b --mood raw", "unrecognized arguments: --mood"),
        ("pack a b --jpeg-quality 101", "less than or equal to 100"),
        ("check a on_eror=skip", "Did you mean 'on_error'"),
        ("preview . --out x.jpg", "must end in .png"),
        ("preview a --count 0", "--count must be"),
        ("preview a b", "Give one folder"),
        ("preview . data.scale=[0.5,1]", "Did you mean 'area'"),
        ("eval --workdir a --step frist", "best, last or a number"),
        ("preview a", "no folder or file at a,"),
        ("preview ./split=a/*", "no folder or file at ./split=a/*"),
        ("check a", "no folder or file at a,"),
        ("pack a b", "no folder or file at a,"),
        (f"train --config quickstart --workdir {sys.executable}", "is a file"),
        ("eval --workdir a", "a holds no run"),
        ("eval train.batch_size=4 --step last a", "a holds no run"),
        ("eval a --weights b", "one run's folder, or --weights, got 'a' and 'b'"),
        ("eval train.batch_size=4", "Give one run's folder, or --weights."),
        ("predict a . b.jpg", "no folder or file at b.jpg,"),
        ("train --workdir a", "To start one, give --config"),
        ("train --config quickstrat --workdir a", "Did you mean 'quickstart'"),
        ("train --config quickstart --workdir a train.stesp=3", "Did you mean 'steps'"),
    ],
)
def test_help_and_mistakes_load_neither_jax_nor_tensorflow(command, answer, tmp_path):
    script = (
        "import sys, contextlib; from jaxaug.cli.main import main\n"
        "with contextlib.suppress(SystemExit): main(sys.argv[1:])\n"
        "assert not {'jax', 'tensorflow'} & set(sys.modules)"
    )
    words = [sys.executable, "-c", script, *command.split()]
    assert answer in subprocess.check_output(
        words, cwd=tmp_path, stderr=subprocess.STDOUT, text=True
    )


def test_check_then_pack(folder, tmp_path, capsys):
    (folder / "class0" / "bad.jpg").write_bytes(b"")
    assert main(["check", str(folder)]) == 1
    assert "37 usable images, 1 broken" in capsys.readouterr().out
    command = [
        "pack",
        str(folder),
        str(tmp_path / "out"),
        "--mode",
        "raw",
        "--max-resolution",
        "12",
    ]
    assert main(command) == 2
    assert "bad.jpg: the file is empty" in capsys.readouterr().err
    assert main([*command, "on_error=skip"]) == 0
    assert main(["check", str(tmp_path / "out")]) == 0
    assert "Width: 12 to 12" in capsys.readouterr().out


def test_preview_shows_what_the_first_device_gets(folder, tmp_path):
    path, out = tiny_config(folder), tmp_path / "p.png"
    changes = ["augment=[brightness, CutMix]", "seed=3"]
    assert main(["preview", "--config", str(path), "--out", str(out), "--step", "2", *changes]) == 0
    config = load_config(path, changes)
    loader = config.data.loader(True, config.data.open(True), batch_size=8, seed=3, start_step=2)
    batch = next(jaxaug.prefetch(loader))
    transform = jaxaug.Chain(
        jaxaug.layers.brightness, jaxaug.Normalize(0, 1), jaxaug.CutMix(num_classes=3)
    )
    step = jax.pmap(lambda b: jaxaug.augment_batch(config.key(2), b, transform, axis_name="d"), "d")
    expected = np.round(np.asarray(step(batch)["image"])[0, 0] * 255)
    sheet = np.asarray(Image.open(out))
    assert np.array_equal(sheet[6:230:28, 6:230:28], expected)
    assert sheet[232:, 6:230].min() < 100  # a caption


def test_preview_of_a_flat_folder_overwrites_no_earlier_picture(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "preview.png").write_bytes(b"mine")
    assert (
        main(["preview", "--images", str(folder / "class0"), "augment=[flipX]", "data.size=16"])
        == 0
    )
    assert (tmp_path / "preview.png").read_bytes() == b"mine"
    assert Image.open(tmp_path / "preview-1.png").width == 4 * 230 + 6


def test_preview_takes_its_folder_anywhere_on_the_line(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = str(folder.rename("split=train"))
    small = ["augment=[flipX]", "data.size=16"]
    for words in (["--images", folder, *small], [folder, *small], [*small, "--count=16", folder]):
        assert main(["preview", *words]) == 0
    pictures = [path.read_bytes() for path in tmp_path.glob("preview*.png")]
    assert len(pictures) == 3 and len(set(pictures)) == 1
