# ResNet-50 on ImageNet with crop and flip, 100 epochs.
# Source: Flax's ImageNet example.
# Published top-1: 76.3% to 76.7%. Not reproduced here.
# Differences from the source:
# - The model is padded and initialised as torchvision's. Flax's pads "SAME" and starts LeCun normal.
# - Resized pixels are rounded and clipped to 8 bits, and JPEG is decoded with the accurate DCT.
# - Each epoch is shuffled whole, and the images left over from one fill the next one's first batch.
# - Evaluation counts every image. The source drops the last part of a batch.
#   jaxaug train --config resnet50 --workdir runs/resnet50 data.train=TRAIN data.val=VAL
extends: base.yaml
data:
  crop: distorted_box
  interpolation: bicubic
  antialias: false
  crop_first: true
