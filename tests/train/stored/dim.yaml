# 12 bits in 16.
data: {train: dim, val_fraction: 0.5, size: 4}
optimizer: {learning_rate: 0.001, schedule: constant}
model: {name: "own_code:plain"}
train: {steps: 2, batch_size: 4, log_every: 1, eval_every: 2}
