# The paper's Table 4: training without each augmentation.
name: augmentations
data: demo
seeds: 3
base: {recipe: paper}
leave_one_out: [augment.angle, augment.translation, augment.vposer, augment.flip]
arms:
  temporal-only:
    augment.angle: off
    augment.translation: off
    augment.vposer: off
    augment.flip: off
  no-augmentation:
    augment.temporal: off
    augment.angle: off
    augment.translation: off
    augment.vposer: off
    augment.flip: off
