# Folders 0 to 11 with transparent pixels, in both splits, and labels that are smoothed twice.
data: {train: numbered, val: numbered, size: 4}
augment:
  - ColorJitter
  - {type: RandomAffine, degrees: [5, 40], translate: [0.1, 0.3]}
  - {type: MixUp, label_smoothing: 0.2}
optimizer: {name: lamb, learning_rate: 0.1, weight_decay: 0.5, schedule: constant}
model: {name: "own_code:plain"}
train: {steps: 2, batch_size: 4, log_every: 1, eval_every: 2, label_smoothing: 0.2}
