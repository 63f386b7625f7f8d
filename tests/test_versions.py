import os
import subprocess
import sys
import tomllib

import jax
import pytest
from packaging.requirements import Requirement
from support import ROOT, tiny_config

import jaxaug
from jaxaug._util import versions

pytestmark = pytest.mark.oldest

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = [Requirement(text) for text in PROJECT["dependencies"]]


def test_a_flax_that_does_not_import_is_one_line_with_the_cure(folder, tmp_path):
    (tmp_path / "flax.py").write_text("import jax; jax.core.what_an_older_jax_had")
    script = "import sys; from jaxaug.cli.main import main; sys.exit(main(sys.argv[1:]))"
    command = ["train", "--config", tiny_config(folder), "--workdir", "out"]
    done = subprocess.run(
        [sys.executable, "-c", script, *command], cwd=tmp_path, capture_output=True, text=True
    )
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and not os.path.exists(tmp_path / "out")
    assert f"does not import with jax {jax.__version__}" in line
    assert line.endswith(f"pip install --upgrade flax jax=={jax.__version__}")


def test_the_cure_for_a_jax_that_no_flax_takes_is_the_one_that_an_install_gets(monkeypatch):
    [wanted] = (each.specifier for each in REQUIRED if each.name == "jax")
    [cap] = (each.version for each in wanted if each.operator == "<")
    monkeypatch.setattr(jax, "__version_info__", tuple(map(int, cap.split("."))))
    with pytest.raises(jaxaug.InputError, match=f"'jax<{cap}'"), versions.importing_flax():
        from jax import what_an_older_jax_had  # noqa: F401


@pytest.mark.parametrize("runtime", ["gpu", "tpu"])
def test_of_what_colab_has_only_flax_must_change(runtime):
    lines = (ROOT / f"scripts/colab/{runtime}.txt").read_text().splitlines()
    listed = dict(line.replace("_", "-").split("==") for line in lines if line[0] != "#")
    there = [r for r in REQUIRED if not r.marker or r.marker.evaluate({"python_version": "3.13"})]
    unmet = [r.name for r in there if r.name in listed and listed[r.name] not in r.specifier]
    assert unmet == ["flax"]
