import subprocess
import sys

import jax
import numpy as np
from PIL import Image
from support import tiny_config

import jaxaug
from jaxaug.cli.main import main
from jaxaug.train.config import load_config


def test_help_loads_neither_jax_nor_tensorflow():
    script = (
        "import sys, contextlib; from jaxaug.cli.main import main\n"
        "with contextlib.suppress(SystemExit): main(['pack', '--help'])\n"
        "assert not {'jax', 'tensorflow'} & set(sys.modules)"
    )
    assert b"--max-resolution" in subprocess.check_output([sys.executable, "-c", script])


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
    batch = next(jaxaug.prefetch(config.data.loader(True, batch_size=8, seed=3, start_step=2)))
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
