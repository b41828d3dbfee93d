# The default recipe without each thing that it finds out from the training recordings.
# These matter where motion repeats or steps change places: try it with --data.
name: findings
data: demo
seeds: 3
leave_one_out: [data.check_order, augment.check_sides]
arms:
  thin-by-length: {data.detail: null}
