# What the ImageNet recipes share. It names no data: give data.train and data.val.
precision: bfloat16
data:
  size: 224
augment:
  - HorizontalFlip
model:
  name: resnet50
optimizer:
  name: sgd
  learning_rate: 0.4  # 0.1 for each 256 images of the batch
  warmup_epochs: 5
  weight_decay: 1e-4
train:
  epochs: 100
  batch_size: 1024
