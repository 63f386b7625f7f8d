"""The tables and the chart of docs/performance.md, in one run: python benchmarks/report.py"""

from pathlib import Path

from chains import chains
from device_stage import policies, rand_augment
from growth import growth
from kernels import kernels
from matplotlib.figure import Figure
from timing import Rates, arguments, print_setting
from train_step import train_step
from whole_pipeline import whole_pipeline


def chart(panels: dict[str, dict[str, Rates]]) -> Figure:
    figure = Figure((8, 7), layout="constrained")
    for axes, (title, rates) in zip(figure.subplots(len(panels)), panels.items(), strict=True):
        for name, rate in rates.items():
            middle, color = rate.median("cpu"), "C0" if name.startswith("jaxaug") else "0.7"
            spread = [[middle - min(rate.cpu)], [max(rate.cpu) - middle]]
            axes.bar_label(axes.barh(name, middle, xerr=spread, color=color), fmt=" {:,.0f}")
        axes.set_title(title, fontsize=11, loc="left")
        axes.invert_yaxis()
        axes.margins(x=0.12)
    return figure


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--chart", type=Path, default="performance.png", help="the PNG to write")
    options = parser.parse_args()
    peers = "torchvision", "pillow", "timm", "nvidia-dali-cuda120", "augmax", "albumentations"
    print_setting("jax", "tensorflow", *peers)
    panels = {"Files to normalised batches, images a second": whole_pipeline(options)}
    for kind in ("nearest", "bilinear"):
        panels[f"RandAugment, {kind}, images per CPU-second"] = rand_augment(options, kind)
    chart(panels).savefig(options.chart)
    for benchmark in (policies, chains, kernels, growth, train_step):
        benchmark(options)


if __name__ == "__main__":
    main()
