# The authors' settings for H2O: two hands of 21 joints. The rate is 3e-4 × batch / 64, and
# 100 epochs of 50 passes over 27 recordings are 4,200 steps.
name: h2o
data: demo
seeds: 1
base:
  recipe: paper
  model: {width: 126, heads: 21}
  train: {batch_size: 32, lr: 1.5e-4, steps: 4200}
