# ResNet-50 on ImageNet by timm's A3 recipe: 100 epochs at 160 pixels.
# Source: Wightman et al. 2021, "ResNet strikes back", arXiv:2110.00476, and timm's code.
# Published top-1: 78.05%. Not reproduced here.
# The threshold, the first and last rates and the interpolation are at second hand: from others'
# commands for these recipes, and the defaults of timm's train.py of that time.
# Differences from the source:
# - bfloat16, where timm has float16 with a loss scale.
# - BatchNorm sees a device's share of the batch, or of a part of it with train.accumulate.
# - The last layer starts LeCun normal with no bias, and not uniform.
#   jaxaug train --config resnet50_a3 --workdir runs/resnet50_a3 data.train=TRAIN data.val=VAL
extends: base.yaml
data:
  size: 160
  eval_size: 224
  crop_fraction: 0.95
  interpolation: bicubic  # timm has one setting for the crop and the policy
augment:
  - HorizontalFlip
  - {type: RandAugment.from_timm, spec: rand-m6-mstd0.5-inc1, interpolation: bicubic}
  - {type: MixUpCutMix, mixup_alpha: 0.1, cutmix_alpha: 1.0}
optimizer:
  name: lamb
  trust_ratio: decayed
  learning_rate: 8e-3
  schedule: timm_cosine
  first_learning_rate: 1e-4
  last_learning_rate: 1e-6
  weight_decay: 0.02
  clip_norm: 1  # timm's LAMB clips by itself
train:
  batch_size: 2048
  loss: bce
  bce_threshold: 0.2
