import collections
import json

import numpy as np
import pytest
from support import (
    assert_same,
    joined,
    load,
    metrics,
    small_coco,
    tagged,
    tags,
    touch_images,
    whole,
)

import jaxaug
from jaxaug import InputError
from jaxaug.cli.main import main
from jaxaug.data import Coco, Items, Mixture


def items(numbers, *classes):
    """Image n is tagged n, and takes the classes in turn."""
    return Items([(tagged(n), classes[n % len(classes)]) for n in numbers], label_type="class")


@pytest.fixture
def parts():
    return [items(range(20), "dog", "cat"), items(range(100, 105), "emu", "cat")]


def test_evaluation_reads_each_example_once_with_classes_joined_by_name(parts):
    mixture = Mixture(parts, weights=[1, 9])
    batches = load(mixture)
    assert joined(batches, "image")[:, 0, 0, 0].tolist() == [*range(20), *range(100, 105)]
    names = [mixture.class_names[label] for label in joined(batches, "label")]
    assert mixture.class_names == ["cat", "dog", "emu"]
    assert names == ["dog", "cat"] * 10 + ["emu", "cat", "emu", "cat", "emu"]
    assert mixture.label_codes().tolist() == joined(batches, "label").tolist()


def test_a_source_that_has_all_the_classes_keeps_its_order():
    every = Items([(tagged(0), 0), (tagged(1), 2)], class_names=["z", "y", "x"])
    names, fields = whole(Mixture([items([2, 3], "x", "z"), every]))
    assert names == ["z", "y", "x"] and fields["label"].tolist() == [2, 0, 0, 2]


@pytest.mark.parametrize("weights", [[0.7, 0.3], [1, 3], [0, 2]])
def test_training_draws_in_the_given_shares_and_evenly_within_a_source(parts, weights):
    drawn = tags(load(Mixture(parts, weights=weights), 40, batch_size=25))
    assert np.mean(np.array(drawn) < 100) == pytest.approx(weights[0] / sum(weights), abs=0.002)
    counts = collections.Counter(drawn)
    for numbers in (range(20), range(100, 105)):
        assert np.ptp([counts[n] for n in numbers]) <= 1


def test_without_weights_an_epoch_has_each_example_once(parts):
    assert sorted(tags(load(Mixture(parts), 5, batch_size=5))) == [*range(20), *range(100, 105)]


def test_it_resumes_exactly_and_its_shards_make_up_the_batch(parts):
    mixture = Mixture(parts, weights=[0.6, 0.4])
    batches = load(mixture, 12)
    assert_same(load(mixture, 5, start_step=7), batches[7:])
    halves = [load(mixture, 12, shard_index=i, shard_count=2) for i in (0, 1)]
    together = [{k: np.concatenate([a[k], b[k]]) for k in a} for a, b in zip(*halves, strict=True)]
    assert_same(together, batches)
    assert tags(load(mixture, 12, seed=1)) != tags(batches)


def test_val_fraction_keeps_its_examples_out_of_training(parts):
    mixture = Mixture(parts, weights=[1, 1])
    held_out = set(joined(load(mixture, val_fraction=0.2), "image")[:, 0, 0, 0].tolist())
    trained = set(tags(load(mixture, 30, val_fraction=0.2)))
    assert len(held_out) == 5 and len(trained) == 20 and not held_out & trained


def test_boxes_and_masks_follow_their_classes(tmp_path):
    touch_images(tmp_path, "a.png", "sub/b.png")
    other = small_coco()
    other["categories"] = [{"id": 2, "name": "swan"}, {"id": 10, "name": "coot"}]
    for name, content in (("one.json", small_coco()), ("two.json", other)):
        (tmp_path / name).write_text(json.dumps(content))
    sources = [Coco(tmp_path / name, masks=True) for name in ("one.json", "two.json")]
    names, fields = whole(Mixture(sources))
    assert names == ["coot", "duck", "swan"]
    assert fields["box_labels"][[0, 2], :2].tolist() == [[1, 2], [2, 0]]
    assert fields["mask"][[0, 2], 15, 10].tolist() == [2, 3]
    assert fields["mask"][[0, 2], 1, 1].tolist() == [3, 1]


def test_several_labels_follow_their_classes():
    sources = [Items([(tagged(0), own)], label_type="multi") for own in (["b", "c"], ["a", "c"])]
    assert whole(Mixture(sources))[1]["label"].tolist() == [[0, 1, 1], [1, 0, 1]]


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        ([(tagged(0), 0), (tagged(1), 1)], {}, "only numbers for its classes"),
        ([(tagged(0), 0.5)], {}, "differ in their kind of label"),
        ([{"image": tagged(0), "label": "cat", "age": 3}], {}, "differ in their fields"),
        ([(tagged(0), "Cat")], {}, "look like one class"),
        ([(tagged(0), "cat")], {"weights": [1]}, "one number for each of the 2 sources"),
        ([(tagged(0), "cat")], {"weights": [0, 0]}, "not all 0"),
        ([(tagged(0), "cat")], {"weights": [1, -1]}, "weights"),
        ([(tagged(0), "emu")], {"class_names": ["cat", "dog"]}, "unknown class 'emu'"),
    ],
)
def test_sources_that_do_not_join_are_refused(parts, other, options, message):
    with pytest.raises(InputError, match=message):
        Mixture([parts[0], other], **options)


def test_another_way_to_choose_the_order_is_refused(parts):
    for option in ({"sampling": "balanced"}, {"shuffle": False}, {"read_block": 4}):
        with pytest.raises(InputError, match=next(iter(option))):
            load(Mixture(parts, weights=[1, 1]), 1, **option)


def test_a_config_trains_on_a_mixture_resumes_and_keeps_validation_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch_images(tmp_path, "a/dog/0.png", "a/cat/1.png", "b/0.png", "b/1.png", "held/emu/0.png")
    (tmp_path / "b.csv").write_text("path,label\n0.png,emu\n1.png,cat\n")
    data = {"train": ["a", {"source": "b.csv", "root": "b"}], "weights": [3, 1], "val": "held"}
    config = {"data": data | {"size": 8}, "model": {"name": "own_code:plain"}}
    config["train"] = {"steps": 2, "batch_size": 4, "log_every": 1}
    (tmp_path / "mixed.yaml").write_text(json.dumps(config))
    assert main(["train", "--config", "mixed.yaml", "--workdir", "run"]) == 0
    assert main(["train", "--workdir", "run", "--allow-code", "train.steps=3"]) == 0
    assert [line["step"] for line in metrics(tmp_path / "run", "loss")] == [1, 2, 3]
    run = jaxaug.train.load_run("run", allow_code=True)
    assert run.class_names == ["cat", "dog", "emu"] and run.evaluate()["val_count"] == 1
    with pytest.raises(InputError, match="validation images are training images too"):
        jaxaug.pipeline.load("mixed.yaml", ["data.val=a"])
