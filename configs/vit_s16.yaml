# ViT-S/16 on ImageNet, 90 epochs.
# Source: Beyer et al. 2022, "Better plain ViT baselines for ImageNet-1k", arXiv:2205.01580.
# Published top-1: 76.5%. Not reproduced here.
#   jaxaug train --config vit_s16 --workdir runs/vit_s16 data.train=TRAIN data.val=VAL
extends: base.yaml
data:
  crop: distorted_box
  area: [0.05, 1]
augment:
  - HorizontalFlip
  # The published result was trained with big_vision's Contrast bug.
  - {type: RandAugment, preset: big_vision, num_ops: 2, magnitude: 10, contrast_bug: true}
  - {type: MixUp, alpha: 0.2}
normalize: {mean: 0.5, std: 0.5}
model:
  name: vit_s16
optimizer:
  name: adamw
  learning_rate: 1e-3
  warmup_steps: 10000
  weight_decay: 0.1  # optax scales it by the rate, which makes big_vision's 1e-4
  clip_norm: 1
train:
  epochs: 90
