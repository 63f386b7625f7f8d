"""Which examples a batch has, and how to tell."""

import numpy as np
import pytest
from PIL import Image
from support import assert_same, assert_share, difference, joined, load, noise, tags

import jaxaug
from jaxaug import InputError
from jaxaug.data import order

LABELS = np.repeat([0, 1, 2], [90, 9, 1])
UNEVEN = {"image": noise(100, 8, 8, 3), "label": LABELS}


def indices(count, **options):
    return joined(load(UNEVEN, count, with_index=True, **options), "index")


def test_an_index_names_its_example_and_a_substitute_has_its_own(folder):
    (folder / "class0/003.png").write_bytes(b"")
    options = {"batch_size": 8, "size": 8, "with_index": True, "on_error": "skip"}
    batches = load(folder, 5, **options)
    assert joined(batches, "index").tolist() == tags(batches) and 3 not in tags(batches)
    loader = jaxaug.data.load(folder, training=False, **options)
    assert loader.name(np.int32(36)) == str(folder / "class2/036.png")
    assert len(loader) == len(batches := list(loader)) == 5
    assert np.concatenate([x["index"] for x in batches]).tolist() == [*range(37), -1, -1, -1]
    with pytest.raises(InputError, match="index must be"):
        loader.name(-1)
    with pytest.raises(TypeError, match="steps_per_epoch"):
        len(jaxaug.data.load(folder, training=True, **options))


def test_balanced_sampling_gives_each_class_alike():
    drawn = indices(30, batch_size=100, sampling="balanced")
    for label in range(3):
        assert_share(LABELS[drawn] == label, 1 / 3)
    assert_share(drawn[LABELS[drawn] == 1] == 90, 1 / 9)
    assert not np.array_equal(drawn[:100], drawn[100:200])


def test_weights_are_for_the_whole_source_and_nothing_held_out_is_drawn():
    weights = np.float32(np.arange(100) % 3)
    held_out = joined(load(UNEVEN, with_index=True, val_fraction=0.2, sampling=weights), "index")
    drawn = indices(30, batch_size=100, sampling=weights, val_fraction=0.2)
    weights[held_out] = 0
    assert len(held_out) == 20 and weights[drawn].all()
    assert_share(weights[drawn] == 2, weights[weights == 2].sum() / weights.sum())


def test_repeats_are_deits_with_crops_of_their_own_far_apart_in_the_batch():
    plain = indices(1, batch_size=100)
    batches = load(UNEVEN, 8, batch_size=12, repeats=3, with_index=True)
    for step, batch in enumerate(batches):  # its sampler repeats a shuffled order, and cuts that
        assert batch["index"].tolist() == 3 * plain[4 * step : 4 * step + 4].tolist()
    assert not np.array_equal(batches[0]["image"][:4], batches[0]["image"][4:8])
    assert (
        jaxaug.data.load(UNEVEN, batch_size=10, size=8, training=True, repeats=3).steps_per_epoch
        == 10
    )


@pytest.mark.parametrize(
    "options", [{"sampling": "balanced"}, {"repeats": 3}, {"sampling": [1, 2] * 50, "repeats": 2}]
)
def test_a_batch_stays_a_function_of_the_seed_and_the_step(options):
    batches = load(UNEVEN, 15, seed=4, **options)
    second_halves = [{name: values[4:] for name, values in x.items()} for x in batches[11:]]
    resumed = {"start_step": 11, "shard_index": 1, "shard_count": 2, "threads": 1}
    assert_same(load(UNEVEN, 4, seed=4, **options, **resumed), second_halves)


def test_training_crops_without_shuffling():
    first, second = load(UNEVEN, 2, batch_size=100, shuffle=False, with_index=True)
    assert first["index"].tolist() == second["index"].tolist() == list(range(100))
    assert not np.array_equal(first["image"], second["image"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampling": [1, 2]}, "2 weights.*100 examples"),
        ({"sampling": [0] * 100}, "weight of 0"),
        ({"sampling": [1, -1]}, "weight 1 is -1"),
        ({"sampling": "even"}, "give 'balanced'"),
        ({"sampling": "balanced", "label_type": "float"}, "one class for each"),
        ({"repeats": 2, "shuffle": False}, "need shuffle"),
        ({"repeats": 1025}, "repeats"),
    ],
)
def test_an_order_that_cannot_be_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        load(UNEVEN, 1, **options)


def test_stretch_and_one_channel_are_pillows(photos):
    batch = load(list(photos), size=(40, 90), crop="stretch", channels=1)[0]
    resized = Image.fromarray(photos[0]).resize((90, 40), Image.Resampling.BILINEAR)
    assert batch["image"].shape == (8, 40, 90, 1)
    assert difference(batch["image"][0, ..., 0], resized.convert("L")).max() <= 1


@pytest.mark.parametrize("seed", range(3))
def test_val_fraction_keeps_a_file_on_one_side_however_it_is_named(folder, seed):
    paths = sorted(folder.glob("*/*"))[:10]
    (folder / "links").mkdir()
    for path in paths:
        (folder / "links" / path.name).symlink_to(path)
    names = [*paths, *paths[:5], *(f"class1/../class0/{path.name}" for path in paths)]
    names += [f"links/{path.name}" for path in paths]
    (listing := folder / "list.csv").write_text("".join(f"{name},a\n" for name in names))
    options = {"val_fraction": 0.3, "split_seed": seed, "batch_size": 35}
    trained = set(tags(load(listing, 1, **options)))
    held_out = set(joined(load(listing, **options), "image")[:, 0, 0, 0].tolist())
    assert len(held_out) == 3 and trained == set(range(10)) - held_out


def test_files_that_all_differ_are_split_by_their_place():
    ids = np.random.default_rng(0).integers(-(2**62), 2**62, 100)
    for ours, by_place in zip(
        order.split_by_file(ids, 0.2, 7), order.split(100, 0.2, 7), strict=True
    ):
        assert ours.tolist() == by_place.tolist()


def test_a_list_of_one_file_cannot_be_split(folder):
    (folder / "list.csv").write_text("class0/000.png,a\n" * 4)
    with pytest.raises(InputError, match=r"000\.png, so val_fraction has none to hold out"):
        load(folder / "list.csv", val_fraction=0.5)
