# A list that has files twice, and a column of splits.
data: {train: repeats.csv, val_fraction: 0.4, size: 4}
optimizer: {learning_rate: 0.02, weight_decay: 2, schedule: constant}
model: {name: "own_code:plain"}
train: {steps: 2, batch_size: 4, log_every: 1, eval_every: 2}
