# A small ResNet on 4,000 Fashion-MNIST images that ship with jaxaug, with randomAugmentJax's layers.
#   jaxaug train --config quickstart --workdir runs/quickstart
extends: base.yaml
precision: float32
data:
  train: shipped:fashion_mnist/train
  val: shipped:fashion_mnist/test
  size: 28
  area: [0.9, 1]
  crop_fraction: 1
augment:
  - RandomLayers
normalize: {mean: 0.5, std: 0.5}
model:
  name: resnet_small
optimizer:
  name: adamw
  learning_rate: 0.01
  warmup_steps: 50
  weight_decay: 0.05
train:
  steps: 800
  batch_size: 64
  log_every: 50
  eval_every: 200
