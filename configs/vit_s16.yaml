# ViT-S/16 on ImageNet, 90 epochs.
# Source: Beyer et al. 2022, "Better plain ViT baselines for ImageNet-1k", arXiv:2205.01580, and
# big_vision's configs/vit_s16_i1k.py.
# Published top-1: 76.5%. Not reproduced here.
# Differences from the source:
# - It trains on all of data.train. The source holds out the last 1%.
# - Activations are bfloat16. The source's are float32, with a TPU's bfloat16 matrix products.
# - Resized pixels are rounded, not cut off, and JPEG is decoded with the accurate DCT.
# - In evaluation, the long side and the centre may be rounded to the next pixel.
# - MixUp draws a weight for each device, not one for all, and pairs with the reversed batch.
# - The MLP's biases start at 0, not at N(0, 1e-6).
#   jaxaug train --config vit_s16 --workdir runs/vit_s16 data.train=TRAIN data.val=VAL
extends: base.yaml
data:
  crop: distorted_box
  area: [0.05, 1]
  aspect: [0.75, 1.33]
  min_object_covered: 0
  max_attempts: 100
  fallback: whole
  antialias: false
  eval_interpolation: area
augment:
  - HorizontalFlip
  # The published result was trained with both of these bugs.
  - {type: RandAugment, preset: big_vision, num_ops: 2, magnitude: 10, contrast_bug: true,
     solarize_bug: true}
  - {type: MixUp, alpha: 0.2}
normalize: {mean: 0.5, std: 0.5}
model:
  name: vit_s16
optimizer:
  name: adamw
  learning_rate: 1e-3
  warmup_steps: 10000
  momentum_dtype: bfloat16
  weight_decay: 0.1  # optax scales it by the rate, which makes big_vision's 1e-4
  clip_norm: 1
train:
  epochs: 90
