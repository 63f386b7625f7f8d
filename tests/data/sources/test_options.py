"""A source, and a crop, follow each option that they are given, or refuse it."""

import inspect
from typing import Annotated

import numpy as np
import pydantic
import pytest
from example_data import write_example_data
from support import load, noise

import jaxaug
from jaxaug import InputError
from jaxaug.data.options import CROPS
from jaxaug.data.sources.kinds import kinds
from jaxaug.train.config import load_config

ITEMS = {"image": noise(6, 8, 8, 3), "label": np.arange(6) % 2}
SOURCES = {
    "ImageFolder": ("imagenet/train", {}),
    "ImageList": ("labels.csv", {"root": "photos", "label_column": "species"}),
    "TFRecords": ("records/train-*", {}),
    "TFDS": ("tfds:cifar10/train", {"data_dir": "tensorflow_datasets"}),
    "Coco": ("coco/train.json", {}),
    "Yolo": ("yolo/data.yaml", {}),
    "Voc": ("VOC2012", {}),
    "Items": (ITEMS, {}),
    "Parquet": ("data/train-*.parquet", {}),
    "WebDataset": ("shards/train-{0..1}.tar", {}),
    "Pack": ("packed", {}),
    "Mixture": (["imagenet/train"], {}),
}
OF_CROPS = {"area": (0.5, 1), "aspect": (1, 1), "min_object_covered": 0.5, "max_attempts": 2}
OF_CROPS |= {"fallback": "whole", "crop_fraction": 1, "crop_first": True, "padding": 2, "fill": 9}
OF_CROPS |= {"interpolation": "bicubic", "antialias": False}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = write_example_data(tmp_path_factory.mktemp("data"))
    jaxaug.data.pack(root / "imagenet/train", root / "packed")
    return root


@pytest.fixture(autouse=True)
def in_the_datas_folder(data, monkeypatch):
    monkeypatch.chdir(data)


def a_value_of(field):
    """One that the option takes, other than its default."""
    check = pydantic.TypeAdapter(Annotated[field.annotation, field]).validate_python
    for value in (True, "x", 1, [1], "text", "xywh", "fractions"):
        try:
            if (checked := check(value)) != field.default:
                return checked
        except ValueError:
            pass
    raise AssertionError(field)


def test_every_source_is_among_those_tried():
    assert SOURCES.keys() == {kind.__name__ for kind in kinds()}


@pytest.mark.parametrize("name", SOURCES)
def test_a_source_refuses_every_other_sources_options(name):
    kind, (source, own) = getattr(jaxaug.data, name), SOURCES[name]
    made = kind(source, **own)
    every = {key: x for other in kinds() for key, x in other.Options.model_fields.items()}
    foreign = every.keys() - inspect.signature(kind).parameters.keys()
    assert len(made) >= 4 and len(foreign) >= 8
    for key in foreign:
        option = {key: a_value_of(every[key])}
        with pytest.raises(InputError, match=f"unknown key '{key}'"):
            kind(source, **own, **option)
        with pytest.raises(InputError, match=f"^{key}=.* cannot be followed"):
            load(made, **option)
        if name != "Mixture":
            with pytest.raises(InputError, match=f"^{key}=.* cannot be followed.* as {name},"):
                load(source, **own, **option)


@pytest.mark.parametrize("name", [name for name in SOURCES if name != "Mixture"])
def test_a_path_gives_the_batches_of_its_class(name):
    source, own = SOURCES[name]
    by_class, by_path = load(getattr(jaxaug.data, name)(source, **own), 2), load(source, 2, **own)
    np.testing.assert_equal(by_class, by_path)


def test_an_option_has_one_default_in_all_sources_that_take_it():
    """A config has one flat key for it."""
    defaults = {}
    for kind in kinds():
        for key, field in kind.Options.model_fields.items():
            assert defaults.setdefault(key, field.default) == field.default, key


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("ImageFolder", {"mask_suffix": "_mask"}),
        ("ImageList", {"box_format": "xywh"}),
        ("ImageList", {"split": "test"}),
        ("ImageList", {"label_separator": ";"}),
        ("Coco", {"keypoints": True}),
        ("Parquet", {"split": "test"}),
        ("Items", {"box_units": "fractions"}),
        ("Pack", {"masks": True}),
    ],
)
def test_an_option_of_its_own_is_refused_where_the_data_has_nothing_for_it(name, option):
    source, own = SOURCES[name]
    with pytest.raises(InputError, match=f"{next(iter(option))}=.* cannot be followed"):
        getattr(jaxaug.data, name)(source, **own, **option)


def test_loading_does_not_change_a_source():
    source = jaxaug.data.ImageFolder("imagenet/train")
    before = dict(vars(source))
    loader = jaxaug.data.load(
        source, batch_size=6, size=8, training=False, class_names=["class2", "class1", "class0"]
    )
    assert next(iter(loader))["label"].tolist() == [2, 2, 1, 1, 0, 0]
    assert vars(source) == before


@pytest.mark.parametrize("crop", CROPS)
def test_a_crop_refuses_every_other_crops_options(crop):
    assert OF_CROPS.keys() == {key for own in CROPS.values() for key in own.model_fields}
    own = {key: x for key, x in OF_CROPS.items() if key in CROPS[crop].model_fields}
    assert load(ITEMS, 1, crop=crop, **own)
    for key in OF_CROPS.keys() - own:
        with pytest.raises(InputError, match=f"{key}=.* is for the crop .* and not for {crop}"):
            load(ITEMS, 1, crop=crop, **{key: OF_CROPS[key]})


def test_a_configs_key_is_refused_only_if_neither_split_follows_it(tmp_path):
    def opened(*settings):
        (config := tmp_path / "a.yaml").write_text("data: {train: imagenet/train, size: 8}")
        return jaxaug.pipeline.load(config, ["train.batch_size=4", *settings], training=False)

    (listing := tmp_path / "val.csv").write_text("file,kind,age\n0.jpg,class1,3\n1.jpg,class2,4\n")
    of_the_list = [f"data.val={listing}", "data.val_root=photos", "data.label_column=kind"]
    loader = opened(*of_the_list, "data.area=[0.5, 1]", "data.crop_fraction=1").loader
    assert next(iter(loader))["label"][:2].tolist() == [1, 2]
    with pytest.raises(InputError, match=r"data\.label_column='kind' cannot be followed"):
        opened("data.val=imagenet/val", "data.label_column=kind")
    with pytest.raises(InputError, match=r"data\.padding is for another crop"):
        opened(*of_the_list, "data.padding=4")


def test_a_configs_data_keys_are_flat():
    keys = load_config("quickstart").data.model_dump().keys()
    assert keys >= {key for kind in kinds() for key in kind.Options.model_fields}


def test_other_options_that_nothing_would_follow_are_refused():
    with pytest.raises(InputError, match="split_seed chooses the examples of val_fraction"):
        load(ITEMS, split_seed=1)
    with pytest.raises(InputError, match="option of read_image: 'repeats'"):
        jaxaug.data.read_image("cat.jpg", size=8, repeats=2)
    with pytest.raises(InputError, match=r"give jaxaug\.data\.Mixture"):
        load(["imagenet/train", "imagenet/val"])
