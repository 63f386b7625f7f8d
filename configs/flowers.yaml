# The small ResNet on five kinds of flowers, from class folders.
# Source: this project; the photos are TensorFlow's flower_photos.
# No top-1 has been published. docs/training.md has the measured one.
#   jaxaug train --config flowers --workdir runs/flowers data.train=TRAIN data.val=VAL
extends: base.yaml
precision: float32
data:
  size: 48
  area: [0.35, 1]
  cache: true
augment:
  - HorizontalFlip
  - RandAugment
model:
  name: resnet_small
optimizer:
  learning_rate: 0.1
  weight_decay: 5e-4
train:
  batch_size: 64
  eval_every: 1000
