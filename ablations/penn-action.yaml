# The authors' settings for Penn Action: 25 joints, so a width of 75. One model per action.
# 200 epochs of 50 passes over about 100 recordings are about 15,000 steps.
name: penn-action
data: demo
seeds: 1
base:
  recipe: paper
  model: {width: 75, heads: 15}
  train: {batch_size: 64, lr: 3e-4, steps: 15000}
