import dm_pix
import pytest

import jaxaug
from jaxaug import InputError
from jaxaug.pipeline import augment_list
from jaxaug.train.config import load_config

pytestmark = pytest.mark.oldest

CLEAN = "extends: quickstart\noptimizer:\n  learning_rate: 1e-3\ndata:\n  train: données\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_configs_as_people_save_them(tmp_path, encoding, newline):
    (tmp_path / "c.yaml").write_bytes(CLEAN.replace("\n", newline).encode(encoding))
    expected = load_config("quickstart", ["optimizer.learning_rate=0.001", "data.train=données"])
    assert load_config(tmp_path / "c.yaml") == expected


def test_a_config_extends_the_file_beside_it_key_by_key(tmp_path):
    (tmp_path / "base.yaml").write_text(
        "train: {epochs: 3, batch_size: 4}\naugment: [flipX, rotate]"
    )
    (tmp_path / "c.yaml").write_text("extends: base.yaml\ntrain: {steps: 7}\naugment: [cutout]")
    config = load_config(tmp_path / "c.yaml")
    assert (config.train.steps, config.train.epochs, config.train.batch_size) == (7, None, 4)
    assert config.augment == ["cutout"]


def test_overrides_reach_lists_and_keep_paths_whole():
    changes = ["augment.0.magnitude=0.2", "data.size=[8,12]", "train.epochs=2"]
    config = load_config("quickstart", [*changes, "data.train=*.tfrecord", "data.val=set #2: a=b"])
    assert config.transform(10).transforms[0] == jaxaug.RandomLayers(magnitude=0.2)
    assert (config.data.size, config.train.steps, config.total_steps(640)) == ((8, 12), None, 20)
    assert (config.data.train, config.data.val) == ("*.tfrecord", "set #2: a=b")
    assert load_config("quickstart", ["data.val_fraction=0.1"]).data.val is None


def test_every_transform_has_a_name_in_the_augment_list():
    public = [getattr(jaxaug, name) for name in jaxaug.__all__ if not name.endswith("Transform")]
    classes = {
        c.__name__ for c in public if isinstance(c, type) and issubclass(c, jaxaug.Transform)
    }
    assert classes - set(augment_list.TYPES) == {"Layer", "Normalize"}


def test_the_augment_list_nests_and_normalises_before_erasing_and_mixing(tmp_path):
    (tmp_path / "c.yaml").write_text("""
        augment:
          - {type: OneOf, transforms: [flipX, {type: RandomApply, transform: rotate, p: 0.1}]}
          - {type: RandAugment.from_timm, spec: rand-m7-inc1, interpolation: bicubic}
          - type: RandomLayers
            layers: [cutout, {type: from_pix, function: random_hue, max_delta: 0.1}]
          - {type: RandomErasing, fill: normal}
          - {type: MixUp, per_image: yes}
    """)
    assert load_config(tmp_path / "c.yaml").transform(5) == jaxaug.Chain(
        jaxaug.OneOf(jaxaug.layers.flipX, jaxaug.RandomApply(jaxaug.layers.rotate, 0.1)),
        jaxaug.RandAugment(magnitude=7, preset="timm", interpolation="bicubic"),
        jaxaug.RandomLayers(["cutout", jaxaug.from_pix(dm_pix.random_hue, max_delta=0.1)]),
        jaxaug.Normalize(),
        jaxaug.RandomErasing(fill="normal"),
        jaxaug.MixUp(num_classes=5, per_image=True),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trian: {}", "unknown key 'trian'. Did you mean 'train'"),
        ("distributed: {proces_id: 1}", "'distributed.proces_id'. Did you mean 'process_id'"),
        ("precision: half", "precision: .*'bfloat16'.*got 'half'"),
        ("train: {steps: 1, epochs: 1}", "not both"),
        ("seed: 1\nseed: 2", "line 2: .*duplicate key"),
        ("data:\n\tsize: 8", "line 2: not valid YAML"),
        ("", "must hold keys"),
        ("extends: c.yaml", "extends itself"),
        ("extends: quikstart", "Did you mean 'quickstart'"),
        ("normalize: {mean: 128}", "divide levels by 255"),
        ("augment: [RandAugmnet]", "augment.0: Unknown transform.*mean 'RandAugment'"),
        ("augment: [{type: AugMix, severty: 2}]", "no option 'severty'. Did you mean 'severity'"),
        ("augment: [{type: RandAugment, magnitude: {start: 0, end: 31}}]", "from 0 to 30, got 31"),
        ("augment: [{type: RandAugment, magnitude: high}]", "must be one number"),
        ("augment: [{type: OneOf, transforms: [flipX], weights: 1}]", "weights must be a list"),
        ("augment: [{type: RandomApply}]", "needs the option 'transform'"),
        ("augment: [{magnitude: 3}]", "have a 'type'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "c.yaml")


def test_a_transform_that_changes_the_channels_of_training_alone_is_refused():
    with pytest.raises(InputError, match=r"Grayscale would give training.*data\.channels=1"):
        load_config("quickstart", ["augment=[Grayscale]"])
