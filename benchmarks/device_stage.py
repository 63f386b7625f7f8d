"""Policies beside their peers: python benchmarks/device_stage.py [--policies]

It needs no TensorFlow, and runs on whatever device JAX has.
"""

import functools
from argparse import Namespace

import jax
from baseline import run_every_layer
from device_peers import TIMM_SPEC, policy_peers, rand_augment_peers
from programs import clock, compiled, ours, photos
from timing import Rates, arguments, print_setting, print_table, race

import jaxaug

POLICIES = {
    "RandAugment torchvision": jaxaug.RandAugment(),
    "RandAugment timm": jaxaug.RandAugment.from_timm(TIMM_SPEC),
    "RandAugment big_vision": jaxaug.RandAugment(preset="big_vision"),
    "RandAugment keras_cv": jaxaug.RandAugment(preset="keras_cv"),
    "TrivialAugmentWide": jaxaug.TrivialAugmentWide(),
    "AutoAugment": jaxaug.AutoAugment(),
    "AugMix": jaxaug.AugMix(),
    "ThreeAugment": jaxaug.ThreeAugment(),
    "RandomLayers": jaxaug.RandomLayers(),
}


def rand_augment(options: Namespace, interpolation: str) -> dict[str, Rates]:
    batch = photos(options.images, options.batch_size, 224)
    transform = jaxaug.RandAugment(interpolation=interpolation)
    other = "vmap" if clock() == "cpu" else "map"
    programs = {
        "jaxaug": ours(transform, batch),
        f'jaxaug, "{other}"': ours(transform, batch, strategy=other),
        "every layer": compiled(functools.partial(run_every_layer, transform=transform), batch),
    }
    contenders = {name: program.contender for name, program in programs.items()}
    contenders |= rand_augment_peers(batch, interpolation)
    rates = race(contenders, options.rounds, options.seconds)
    rows = [
        [name, *rate.cells(), rates["jaxaug"].over(rate, clock())]
        + (programs[name].costs() if name in programs else ["", ""])
        for name, rate in rates.items()
    ]
    header = "per CPU-second", "per second", "jaxaug's lead", "trace + compile (s)", "temp. memory"
    print_table([f"RandAugment, {interpolation}", *header], rows)
    return rates


def policies(options: Namespace) -> None:
    batch = photos(options.images, options.batch_size, 224)
    peers, rows = policy_peers(batch), []
    for name, transform in POLICIES.items():
        program = ours(transform, batch)
        peer = {"peer": peers[name][1]} if name in peers else {}
        rates = race({"ours": program.contender, **peer}, options.rounds, options.seconds)
        versus = ["none", "", ""]
        if peer:
            lead = rates["ours"].over(rates["peer"], clock())
            versus = [peers[name][0], rates["peer"].cells()[0], lead]
        rows.append([name, rates["ours"].cells()[0], program.costs()[0], *versus])
    header = "policy", "per CPU-second", "trace + compile (s)", "peer", "its rate", "lead"
    print_table(header, rows)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--policies", action="store_true", help="every policy beside its library")
    chosen = parser.parse_args()
    print(jax.devices()[0].device_kind)
    print_setting("jax", "torchvision", "pillow", "timm", "keras-cv", "nvidia-dali-cuda120")
    if chosen.policies:
        policies(chosen)
    else:
        for kind in ("nearest", "bilinear"):
            rand_augment(chosen, kind)
