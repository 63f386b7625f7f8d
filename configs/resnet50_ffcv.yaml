# ResNet-50 on ImageNet by FFCV's longest recipe: 88 epochs, at 160 pixels and then at 192.
# Source: rn50_configs/rn50_88_epochs.yaml and train_imagenet.py of libffcv/ffcv-imagenet.
# Published top-1: 78.4%. Not reproduced here.
# Differences from the source:
# - No BlurPool in the strided convolutions, and evaluation adds no mirror image. Expect less.
# - bfloat16, where FFCV has float16 with a loss scale.
# - It reads the original files. FFCV's are shrunk to 500 pixels: `jaxaug pack --max-resolution 500`.
# - FFCV also decays the last layer's bias, and the BatchNorm of the shortcuts.
# - The area filter is TensorFlow's, and not OpenCV's.
#   jaxaug train --config resnet50_ffcv --workdir runs/resnet50_ffcv data.train=TRAIN data.val=VAL
extends: base.yaml
data:
  # FFCV's ramp from epoch 65 to 76 is rounded to multiples of 32, which leaves this one step.
  size: [{size: 160}, {epoch: 71, size: 192}]
  eval_size: 256
  crop_first: true
  interpolation: area
optimizer:
  learning_rate: 1.7
  schedule: linear
  first_learning_rate: 1.7e-4
  warmup_epochs: 2
  nesterov: false
train:
  epochs: 88
  batch_size: 4096
  label_smoothing: 0.1
