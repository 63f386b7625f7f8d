# ResNet-50 on ImageNet with randomAugmentJax's nine layers, which include the flip.
# Source: this project, over the recipe of Flax's ImageNet example.
# No top-1 has been published or measured.
#   jaxaug train --config resnet50_random_layers --workdir runs/resnet50_random_layers data.train=TRAIN data.val=VAL
extends: resnet50.yaml
augment:
  - RandomLayers
