# ResNet-50 on ImageNet with crop and flip, 100 epochs.
# Source: Flax's ImageNet example.
# Published top-1: 76.3% to 76.7%. Not reproduced here.
#   jaxaug train --config resnet50 --workdir runs/resnet50 data.train=TRAIN data.val=VAL
extends: base.yaml
