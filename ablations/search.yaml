# Which augmentations, how many heads and what learning rate? Optuna proposes, ASHA stops the
# trials that fall behind, and the best three are then trained over all the seeds.
name: search
data: demo
seeds: 3
base: {model.width: 60}
search:
  trials: 40
  finalists: 3
  train.lr: {log: [1e-4, 3e-2]}
  model.heads: [2, 5, 15, 30]
  augment.temporal: [on, off]
  augment.translation: [on, off]
  augment.flip: [on, off]
  augment.angle: [on, off]
  augment.vposer: [on, off]
