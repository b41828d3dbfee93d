# The authors' settings for IKEA ASM: 17 joints. The rate is 3e-2 × batch / 64, and
# 100 epochs of 50 passes over 61 recordings are 76,000 steps.
name: ikea-asm
data: demo
seeds: 1
base:
  recipe: paper
  model: {width: 51, heads: 17}
  loss: {similarity: cosine}
  train: {batch_size: 4, lr: 1.875e-3, steps: 76000}
  eval: {skip_background: on}
