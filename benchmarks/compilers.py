"""What a chip's real compiler makes of the device stage, with no device: make compilers

    python benchmarks/compilers.py h100    # needs jax[cuda13]
    python benchmarks/compilers.py v5e     # needs jax[tpu]

Nothing runs, so every figure is the compiler's estimate. It exits with 1 if one is over its limit.
"""

import argparse
import importlib.util
import os
import sys
import time
from typing import Any, NamedTuple

import everyday_cases
import jax
import jmp
import optax
from compiled_text import CYCLES, MICROSECONDS, estimate, gathers_and_scatters
from jax.experimental import topologies
from timing import print_setting, print_table

import jaxaug
from jaxaug.train.config import load_config
from jaxaug.train.models.building import build_model
from jaxaug.train.models.model import AXIS
from jaxaug.train.step import Trainer

TRANSFORMS = {
    "Normalize": jaxaug.Chain(),
    "RandAugment": jaxaug.RandAugment(2, 9),
    "RandomLayers": jaxaug.RandomLayers(),
    "HorizontalFlip": jaxaug.HorizontalFlip(),
    "TrivialAugmentWide": jaxaug.TrivialAugmentWide(),
    "RandAugment, bilinear": jaxaug.RandAugment(2, 9, interpolation="bilinear"),
    "RandAugment, timm": jaxaug.RandAugment.from_timm("rand-m9-mstd0.5-inc1"),
    "AugMix": jaxaug.AugMix(),
    "RandomResizedCrop(192)": jaxaug.RandomResizedCrop(192),
}
MOST_BATCHES = 16  # of temporary memory


class Chip(NamedTuple):
    plugin: str
    batch_size: int
    unit: str
    figure: str
    limits: dict[str, float]
    options: dict[str, Any]


CHIPS = {
    "v5e": Chip(
        "libtpu",
        128,
        "cycles",
        CYCLES,
        {"Normalize": 0.6e6, "RandAugment": 10e6, "RandomLayers": 20e6},
        {},
    ),
    "h100": Chip(
        "jax_cuda13_plugin",
        256,
        "µs",
        MICROSECONDS,
        {"Normalize": 50, "RandAugment": 500, "RandomLayers": 900},
        {"xla_gpu_collect_cost_model_stats": True},
    ),
}

_H100_SXM = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "memory_bandwidth": 3_352_320_000_000,
    "device_memory_size": 84_942_979_072,
    "l2_cache_size": 50 * 2**20,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    **{f"thread_dim_limit_{axis}": n for axis, n in zip("xyz", (1024, 1024, 64), strict=True)},
    **{f"block_dim_limit_{axis}": 2**31 - 1 if axis == "x" else 65535 for axis in "xyz"},
    "shared_memory_per_block": 48 * 1024,
    "shared_memory_per_block_optin": 227 * 1024,
    "shared_memory_per_core": 228 * 1024,
    "registers_per_core_limit": 65536,
    "registers_per_block_limit": 65536,
    "max_blocks_per_multiprocessor": 32,
    "cuda_compute_capability": "{ major: 9 feature_extension: ACCELERATED_FEATURES }",
    **{f"{part}_version": '"13.0.0"' for part in ("driver", "runtime", "compile_time_toolkit")},
    "dnn_version": '"9.12.0"',
}


def absent_device(name: str) -> Any:
    """A device that can be compiled for, and not run on."""
    if name == "v5e":
        # Told all this, libtpu does not ask a cloud's metadata host for it.
        os.environ.update(TPU_SKIP_MDS_QUERY="1", TPU_ACCELERATOR_TYPE="v5litepod-4")
        os.environ.update(TPU_WORKER_HOSTNAMES="localhost", TPU_WORKER_ID="0")
        jax.config.update("jax_platforms", "cpu")
        return topologies.get_topology_desc("v5e:2x2", "tpu").devices[0]
    from jax._src import xla_bridge  # JAX has no public way to describe a GPU

    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    jax.devices()  # loads the plugin
    fields = " ".join(f"{field}: {value}" for field, value in _H100_SXM.items())
    description = f'platform_name: "CUDA" gpu_device_info {{ {fields} }}'
    topology = xla_bridge._topology_factories["cuda"](
        "", target_config=description, topology="1x1x1"
    )
    return topology._make_compile_only_devices()[0]


def compiled_stage(chip: Chip, device: Any, transform: Any, side: int, mask: bool = False) -> Any:
    """From uint8 to normalised bfloat16."""
    policy = jmp.get_policy("params=float32,compute=bfloat16,output=float32")
    place = jax.NamedSharding(jax.sharding.Mesh([device], "chip"), jax.P())
    shapes = {"image": (side, side, 3)} | ({"mask": (side, side)} if mask else {})
    batch = {
        name: jax.ShapeDtypeStruct((chip.batch_size, *shape), "uint8", sharding=place)
        for name, shape in shapes.items()
    }
    steps = [x for x in jaxaug.Chain(transform)._steps if not isinstance(x, jaxaug.Normalize)]
    chain = jaxaug.Chain(*steps, jaxaug.Normalize())
    stage = jax.jit(lambda key, batch: jaxaug.augment_batch(key, batch, chain, policy=policy))
    key = jax.ShapeDtypeStruct((2,), "uint32", sharding=place)
    return stage.lower(key, batch).compile(chip.options)


def everyday(chip: Chip, device: Any, side: int) -> None:
    """The cases of everyday.py, in plain passes over the batch: the cost of `Normalize`."""
    costs = {}
    for name, case in (everyday_cases.common(side) | everyday_cases.pipelines(side)).items():
        program = compiled_stage(chip, device, case.ours, side, case.has_mask)
        costs[name] = estimate(program.as_text(), chip.figure)
    rows = [[name, f"{cost / costs['Normalize']:.1f}"] for name, cost in costs.items()]
    print_table([f"{side}x{side}", "estimated passes"], rows)


def device_stage(chip: Chip, device: Any) -> bool:
    """At 224x224. Returns whether all is within its limits."""
    rows, within = [], True
    for name, transform in TRANSFORMS.items():
        start = time.process_time()
        program = compiled_stage(chip, device, transform, 224)
        seconds, text = time.process_time() - start, program.as_text()
        cost, limit = estimate(text, chip.figure), chip.limits.get(name)
        memory = program.memory_analysis().temp_size_in_bytes / (chip.batch_size * 224 * 224 * 3)
        within &= 0 < cost <= (limit or cost) and memory <= MOST_BATCHES
        cells = f"{cost:,.0f}", f"{limit:,.0f}" if limit else "", str(gathers_and_scatters(text))
        rows.append([name, *cells, f"{seconds:.0f}", f"{memory:.1f}x"])
    header = "limit", "gathers and scatters", "trace + compile (CPU-s)", "temp. memory"
    print_table([f"{chip.batch_size} images", f"estimated {chip.unit}", *header], rows)
    return within


def train_step(chip: Chip, device: Any) -> None:
    """Compiles the reference loop's own step, with RandomLayers and a ResNet-50, under pmap."""
    config = load_config("resnet50_random_layers")
    model = build_model(config.model, 1000, config.policy)
    trainer = Trainer(config, model, optax.constant_schedule(0.1), 1000, 10**6)
    state = jax.eval_shape(lambda: trainer.first_state(trainer.first_weights()))
    batch = {
        "image": jax.ShapeDtypeStruct((chip.batch_size, 224, 224, 3), "uint8"),
        "label": jax.ShapeDtypeStruct((chip.batch_size,), "int32"),
    }
    shapes = state, batch, jax.ShapeDtypeStruct((), "int32")
    shares = jax.tree.map(lambda x: jax.ShapeDtypeStruct((1, *x.shape), x.dtype), shapes)
    start = time.process_time()
    program = jax.pmap(trainer.train_step, AXIS, devices=[device]).lower(*shares).compile()
    seconds, size = time.process_time() - start, program.memory_analysis().temp_size_in_bytes
    print(f"The train step compiles in {seconds:.0f} CPU-s, and needs {size / 2**30:.1f} GiB.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chip", choices=CHIPS)
    parser.add_argument("--sides", nargs="*", type=int, default=[256], help="of the everyday cases")
    options = parser.parse_args()
    chip = CHIPS[name := options.chip]
    if not importlib.util.find_spec(chip.plugin):
        parser.error(f"{name}'s compiler, {chip.plugin}, is not installed: make compilers-{name}")
    device = absent_device(name)
    print_setting("jax", "libtpu", "jax-cuda13-plugin")
    within = device_stage(chip, device)
    for side in options.sides:
        everyday(chip, device, side)
    train_step(chip, device)
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
