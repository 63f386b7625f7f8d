# Fine-tunes timm's ResNet-18 on your own classes. The first run downloads the weights (47 MB).
# Source: this project; the weights are from Wightman et al. 2021, "ResNet strikes back".
# No top-1 has been published. docs/training.md has the measured one.
#   jaxaug train --config finetune --workdir runs/finetune data.train=DIR
precision: float32
data:
  val_fraction: 0.2  # data.val takes its place
  # These three are from the weights' config.json, which also gives the mean and std.
  size: 224
  interpolation: bicubic
  crop_fraction: 0.95
  area: [0.35, 1]
augment:
  - HorizontalFlip
model:
  name: resnet18
  weights: timm/resnet18.a1_in1k
optimizer:
  name: adamw
  learning_rate: 1e-3
  warmup_epochs: 0.25
  weight_decay: 0.05
train:
  epochs: 10
  batch_size: 32
  log_every: 20
