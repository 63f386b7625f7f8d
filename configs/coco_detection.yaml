# A loader for COCO detection, with no training loop. The steps are those of YOLO's recipes.
#   jaxaug preview --config coco_detection data.train=annotations/instances_train2017.json
#   jaxaug.pipeline.load("coco_detection", ["data.train=annotations/instances_train2017.json"])
data:
  size: 640
  crop: letterbox
  fill: 114
augment:
  - {type: Mosaic, height: 1280}
  # These three resample once, and compute only the 640x640 pixels that are kept.
  - {type: RandomAffine, degrees: 10, translate: 0.05, scale: 0.5, shear_x: 2, shear_y: 2, fill: 114,
     interpolation: bilinear}
  - {type: CenterCrop, height: 640}
  - HorizontalFlip
  - HSVJitter
  - {type: DetectionMixUp, p: 0.1}
normalize: {mean: 0, std: 1}  # pixels of 0..1
targets:
  box_format: xyxy
  min_box_side: 2
outputs:
  images: image
  boxes: boxes
  labels: box_labels
  box_valid: box_valid
train:
  batch_size: 16
