"""Records what the libraries give, for tests/policies/test_recorded.py: `make parity-record`."""

import json
from importlib import metadata

import references
from policy_cases import POLICIES, digest, pattern
from support import ROOT
from torchvision.transforms import v2


def main():
    pixels = {}
    for name, (_, _, top) in POLICIES.items():
        if name in references.BINS:
            layers, reference = references.torchvision_layers(name), references.torchvision_pixels
        else:
            layers = list(map(references.our_name, references.timm_policy(name).ops))
            reference = references.timm_pixels
        for layer in layers:
            for level, sign in ((top // 3, 1), (top * 2 // 3, -1)):
                result = reference(name, layer, level, sign, pattern(), "bilinear")
                pixels[f"{name} {layer} {level} {sign}"] = digest(result)
    weights = {}
    for spec in ("rand-tweights", "rand-t3aw"):
        policy = references.timm_policy(spec)
        names = map(references.our_name, policy.ops)
        weights[spec] = dict(zip(names, policy.choice_weights.round(5).tolist(), strict=True))
    sections = {
        "source": {
            "command": "make parity-record",
            **{name: metadata.version(name) for name in ("torchvision", "timm", "pillow")},
        },
        "weights": weights,
        "pairs": {p.value: v2.AutoAugment(p)._policies for p in v2.AutoAugmentPolicy},
        "pixels": pixels,
    }
    blocks = [
        f'"{title}": {{\n' + ",\n".join(f' "{k}": {json.dumps(v)}' for k, v in rows.items()) + "\n}"
        for title, rows in sections.items()
    ]
    (ROOT / "tests/policies/recorded.json").write_text("{\n" + ",\n".join(blocks) + "\n}\n")


if __name__ == "__main__":
    main()
