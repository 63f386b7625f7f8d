# The small ResNet on CIFAR-10, through TFDS, with the usual padded crop.
# Source: this project.
# No top-1 has been published or measured.
#   jaxaug train --config cifar10 --workdir runs/cifar10 data.download=true
extends: base.yaml
precision: float32
data:
  train: tfds:cifar10/train
  val: tfds:cifar10/test
  size: 32
  crop: fixed
  padding: 4
  cache: true
augment:
  - HorizontalFlip
  - {type: AutoAugment, policy: cifar10}
model:
  name: resnet_small
optimizer:
  learning_rate: 0.1
  weight_decay: 5e-4
train:
  batch_size: 128
