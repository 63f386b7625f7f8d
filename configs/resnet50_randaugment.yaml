# ResNet-50 on ImageNet with RandAugment, 180 epochs.
# Source: Cubuk et al. 2020, arXiv:1909.13719. The crops and the optimiser are resnet50's.
# Published top-1: 77.6%, quoted at second hand. Not reproduced here.
#   jaxaug train --config resnet50_randaugment --workdir runs/resnet50_randaugment data.train=TRAIN data.val=VAL
extends: resnet50.yaml
augment:
  - HorizontalFlip
  - {type: RandAugment, preset: big_vision, num_ops: 2, magnitude: 9}
train:
  epochs: 180
