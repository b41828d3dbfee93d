# A small augmentation ablation on the synthetic demo data: what `make demo` runs.
name: demo
data: demo
seeds: 3
base: {model.depth: 1, train.steps: 300, train.batch_size: 8, train.validations: 3}
leave_one_out: [augment.temporal, augment.flip]
