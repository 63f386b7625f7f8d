# ResNet-18 on Imagenette, ten classes of ImageNet, through TFDS.
# Source: this project.
# No top-1 has been published or measured.
#   jaxaug train --config imagenette --workdir runs/imagenette data.download=true
extends: base.yaml
data:
  train: tfds:imagenette/320px-v2/train
  val: tfds:imagenette/320px-v2/validation
  size: 160
  area: [0.35, 1]
augment:
  - HorizontalFlip
  - TrivialAugmentWide
model:
  name: resnet18
optimizer:
  learning_rate: 0.1
  weight_decay: 5e-4
train:
  epochs: 80
  batch_size: 64
  label_smoothing: 0.1
