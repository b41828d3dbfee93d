# Attention heads × learning rate, for the default recipe.
name: heads-lr
data: demo
seeds: 3
base: {model.width: 60}
grid:
  model.heads: [5, 15]
  train.lr: [3e-4, 3e-3]
