# ResNet-50 on ImageNet by timm's A3 recipe: 100 epochs at 160 pixels.
# Source: Wightman et al. 2021, "ResNet strikes back", arXiv:2110.00476.
# Published top-1: 78.05%. Not reproduced here.
#   jaxaug train --config resnet50_a3 --workdir runs/resnet50_a3 data.train=TRAIN data.val=VAL
extends: base.yaml
data:
  size: 160
  eval_size: 224
  crop_fraction: 0.95
  interpolation: bicubic
augment:
  - HorizontalFlip
  - {type: RandAugment.from_timm, spec: rand-m6-mstd0.5-inc1}
  - {type: MixUpCutMix, mixup_alpha: 0.1, cutmix_alpha: 1.0}
optimizer:
  name: lamb
  learning_rate: 8e-3
  weight_decay: 0.02
  clip_norm: 1  # timm's LAMB clips by itself
train:
  batch_size: 2048
  loss: bce
