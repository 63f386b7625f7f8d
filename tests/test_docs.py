"""Runs each example of the README and the docs, in a folder with small stand-ins for their data."""

import functools
import itertools
import re
import shlex
import subprocess
import sys

import jax
import jax.numpy as jnp
import jmp
import numpy as np
import optax
import pytest
from example_data import write_example_data
from flax.training.train_state import TrainState
from small_models import RESNETS, resnet
from support import ROOT

import jaxaug
from jaxaug.cli.main import main
from jaxaug.data.sources.kinds import kinds
from jaxaug.pipeline.augment_list import TYPES
from jaxaug.train.config import Config, load_config
from jaxaug.train.run import devices

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BUCKETS = ROOT / "docs/buckets.md"
ELSEWHERE = BUCKETS, ROOT / "docs/cameras.md"  # other tests run these
SHORT_RUN = ["model.name=resnet_small", "data.size=8", "train.steps=2", "train.batch_size=4"]
SHORT_RUN += ["precision=float32", "optimizer.warmup_steps=1"]
SMALL_MOSAIC = ["data.size=32", "augment.0.height=64", "augment.2.height=32"]


@pytest.fixture(autouse=True)
def one_block(monkeypatch):
    """Shrinks the model of `SHORT_RUN`, which is mostly compiling."""
    monkeypatch.setitem(resnet.LAYOUTS, "resnet_small", RESNETS["resnet_small"])


def examples(page):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [(language, code) for language, code in blocks if language != "text"]


def names_taken_for_granted():
    def loss(params, batch):
        logits = batch["image"].mean(axis=(1, 2)) @ params["w"]
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch["label"]).mean()

    state = TrainState.create(apply_fn=None, params={"w": jnp.ones((3, 3))}, tx=optax.sgd(0.1))
    modules = {module.__name__: module for module in (functools, itertools, jax, jaxaug, jmp)}
    return modules | {
        "jnp": jnp,
        "np": np,
        "key": jax.random.key(0),
        "policy": jmp.get_policy("params=float32,compute=bfloat16,output=float32"),
        "state": devices.replicate(state),
        "jit_state": state,
        "loss": loss,
        "steps": 1,
    }


def run_command(line):
    program, *words = shlex.split(line, comments=True)
    if program == "make":  # CI runs these itself
        subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)
        return
    assert program == "jaxaug"
    words += SHORT_RUN if words[0] == "train" else SMALL_MOSAIC if "coco_detection" in words else []
    # tests/train/test_timm_weights.py has the weights, which do not fit the small model.
    words += ["model.weights=null", "data.val_fraction=0.5"] if "finetune" in words else []
    words += ["train.batch_size=4", "data.num_classes=null"] if "--weights" in words else []
    assert main(words) == 0


def run_config(text, path):
    path.write_text(text)
    if (config := load_config(path)).data.train:
        for training in (True, False):
            next(iter(jaxaug.pipeline.load(path, ["train.batch_size=4"], training=training)))
    else:
        batch = {"image": jaxaug.sample_photos(16), "label": np.arange(4)}
        jaxaug.augment_batch(jax.random.key(0), batch, config.transform(4))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page not in ELSEWHERE],
    ids=lambda x: x.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_example_data(tmp_path)
    names = names_taken_for_granted()
    for language, code in examples(page):
        if "import torch" in code:  # tests/test_slim.py runs it
            continue
        if language == "python":
            code = code.replace(
                '"coco_detection", changes', f'"coco_detection", changes + {SMALL_MOSAIC}'
            )
            exec(compile(code, page.name, "exec"), names)
            if "loader = " in code:
                next(iter(names["loader"]))
        elif language == "yaml":
            run_config(code, tmp_path / "example.yaml")
        else:
            assert language == "sh"
            for line in code.splitlines():
                run_command(line)


@pytest.mark.slow
@pytest.mark.parametrize("bucket", ["gs"], indirect=True)
def test_the_example_of_a_bucket_runs_on_an_emulator(bucket, tmp_path):
    write_example_data(tmp_path)
    for split in ("train", "val"):
        jaxaug.data.pack(tmp_path / "imagenet" / split, tmp_path / "upload" / split)
        bucket.upload(tmp_path / "upload" / split)
    [(_, command)] = examples(BUCKETS)
    run_command(command.replace("gs://bucket", bucket.url))
    assert jaxaug.train.load_run(f"{bucket.url}/run").step == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_transform_and_config_key_is_in_the_docs():
    words = set(re.findall(r"\w+", "".join(page.read_text() for page in PAGES)))
    keys = set(Config.model_fields)
    for section in ("data", "normalize", "model", "optimizer", "train"):
        keys |= set(Config.model_fields[section].annotation.model_fields)
    names = [name.split(".")[-1] for name in (*TYPES, *keys, *jaxaug.__all__)]
    assert [name for name in names if name not in words] == []


@pytest.mark.parametrize("kind", kinds(), ids=lambda kind: kind.__name__)
def test_each_source_has_a_section_that_starts_with_a_call(kind):
    name, text = kind.__name__, (ROOT / "docs/data.md").read_text()
    assert re.search(rf"\n## {name}\n\n```python\n[^`]*jaxaug\.data\.{name}\(", text)


@pytest.mark.slow
def test_the_site_builds_with_no_warning_and_loads_nothing_from_elsewhere(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for page in tmp_path.rglob("*.html"):
        assert not re.search(r'<(script|link|img)[^>]*="(https?:)?//', page.read_text()), page
    data = re.sub(r"<[^>]*>", "", (tmp_path / "reference" / "jaxaug.data.html").read_text())
    coco = re.search(r"Coco\(\s*source,[^)]*", data)[0]
    assert all(f"{name}=" in coco for name in jaxaug.data.Coco.Options.model_fields)
    assert all(group in data for group in ("Batches", "Order", "Crop", "Decoding", "Speed"))
    assert "load_run" in (tmp_path / "reference" / "jaxaug.train.html").read_text()
