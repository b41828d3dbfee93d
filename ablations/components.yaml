# The paper's Table 3: the model without each of its parts.
name: components
data: demo
seeds: 3
base: {recipe: paper}
leave_one_out:
  - model.positional_encoding
  - model.projection_head
  - model.self_attention
  - model.cross_attention
