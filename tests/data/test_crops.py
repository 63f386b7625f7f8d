import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import stats
from support import difference, encoded, joined, load, noise, placements, shared_data

from jaxaug.data import order
from jaxaug.data.options import LoaderOptions

FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


@pytest.fixture(scope="module")
def sample():
    folder = shared_data("imagenet_sample")
    return folder / "labels.csv", [
        Image.open(p).convert("RGB") for p in sorted(folder.glob("*.JPEG"))
    ]


def windows(count, height, width, **options):
    return placements([(height, width)] * count, **options)


@pytest.mark.parametrize(("interpolation", "fraction"), [("bilinear", 0.875), ("bicubic", 0.95)])
def test_evaluation_is_resize_then_centre_crop(sample, interpolation, fraction):
    listing, photos = sample
    batches = load(listing, size=224, interpolation=interpolation, crop_fraction=fraction)
    short = int(224 / fraction)
    for ours, photo in zip(joined(batches, "image"), photos, strict=True):
        size = [int(short * side / min(photo.size)) for side in photo.size]
        left, top = (round((side - 224) / 2) for side in size)
        theirs = photo.resize(size, FILTERS[interpolation]).crop((left, top, left + 224, top + 224))
        assert difference(ours, theirs).mean() < 0.5


@pytest.mark.parametrize("interpolation", FILTERS)
def test_training_is_crop_then_antialiased_resize(sample, interpolation):
    listing, photos = sample
    [batch] = load(listing, 1, batch_size=48, size=224, interpolation=interpolation)
    indices = order.TrainingOrder(np.arange(len(photos)), 0, 48, LoaderOptions())[np.arange(48)]
    drawn = placements([photos[index].size[::-1] for index in indices])
    for ours, index, (top, left, rows, columns) in zip(batch["image"], indices, drawn, strict=True):
        photo = photos[index]
        theirs = photo.crop((left, top, left + columns, top + rows))
        assert difference(ours, theirs.resize((224, 224), FILTERS[interpolation])).mean() < 0.5


def test_random_crops_have_torchvisions_mean_area_and_reach_every_edge():
    top, left, rows, columns = windows(20_000, 375, 500).T
    assert abs(np.mean(rows * columns) / (375 * 500) - 0.434) < 0.006
    assert 0.74 < (columns / rows).min() < 0.76 and 1.32 < (columns / rows).max() < 1.35
    assert (top.min(), left.min(), (top + rows).max(), (left + columns).max()) == (0, 0, 375, 500)


def test_each_position_and_seed_has_numbers_of_its_own():
    def rolls(seed, positions):
        return order.uniforms(seed, positions)[:, 0]

    numbers = rolls(0, np.arange(4000))
    assert np.array_equal(rolls(0, np.array([3999, 7])), numbers[[3999, 7]])
    assert len(np.unique([numbers, rolls(1, np.arange(4000))])) == 2 * numbers.size
    neighbours = np.corrcoef(np.hstack([numbers[1:], numbers[:-1]]).T)
    assert np.abs(neighbours - np.eye(2 * order.CROP_UNIFORMS)).max() < 4.5 / np.sqrt(4000)


def test_the_crops_of_this_release_are_kept():
    """A resumed run relies on them."""
    assert windows(2, 375, 500).tolist() == [[144, 64, 225, 183], [0, 10, 361, 480]]


def test_a_strip_falls_back_to_the_centre_at_the_nearest_aspect():
    assert np.all(windows(20, 10, 2000) == (0, 993, 10, 13))
    assert np.all(windows(20, 2000, 10) == (993, 0, 13, 10))


def test_tensorflows_sampler_gives_smaller_crops():
    _, _, rows, columns = windows(3000, 375, 500, crop="distorted_box").T
    assert abs(np.mean(rows * columns) / (375 * 500) - 0.382) < 0.02


def test_byols_crop_is_cut_down_to_the_image_and_never_drawn_again():
    rng = np.random.default_rng(0)
    area, aspect = (
        rng.uniform(0.08, 1, 20_000) * 200 * 500,
        np.exp(rng.uniform(-1, 1, 20_000) * np.log(4 / 3)),
    )
    theirs = np.minimum(np.sqrt([area / aspect, area * aspect]).round().T, [200, 500])
    ours = windows(20_000, 200, 500, crop="random_clamped")
    assert stats.ks_2samp(ours[:, 2:], theirs).pvalue.min() > 1e-4
    assert (ours[:, :2] + ours[:, 2:]).max(axis=0).tolist() == [200, 500]


def one_image(tmp_path, pixels):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "x.png").write_bytes(encoded(pixels))
    return tmp_path


def test_fixed_crops_are_exact_and_cover_every_offset_of_the_padding(tmp_path):
    pixels = noise(8, 9, 3)
    source, padded = one_image(tmp_path, pixels), np.pad(pixels, [(2, 2), (2, 2), (0, 0)])
    possible = {padded[y : y + 8, x : x + 8].tobytes() for y in range(5) for x in range(6)}
    images = joined(load(source, 4, batch_size=128, crop="fixed", padding=2), "image")
    assert {image.tobytes() for image in images} == possible
    [centre] = joined(load(source, size=(4, 13), crop="fixed", fill=7), "image")
    assert np.array_equal(centre, np.pad(pixels[2:6], [(0, 0), (2, 2), (0, 0)], constant_values=7))


@pytest.mark.parametrize("size", [(30, 40), (200, 160), (100, 260)])
def test_letterbox_keeps_the_aspect(tmp_path, size):
    pixels = noise(50, 100, 3)
    [ours] = joined(
        load(one_image(tmp_path, pixels), size=size, crop="letterbox", fill=114), "image"
    )
    theirs = ImageOps.pad(Image.fromarray(pixels), size[::-1], FILTERS["bilinear"], (114,) * 3)
    assert difference(ours, theirs).max() <= 2
