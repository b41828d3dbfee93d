# The default recipe without each of its ingredients in turn.
name: robust
data: demo
seeds: 3
base: {recipe: robust}
leave_one_out:
  - model.timeline
  - model.velocity
  - model.convolutions
  - model.embed_after_head
  - loss.cross_share
  - loss.favour_motion
  - augment.both_views
  - augment.viewpoint
arms:
  more-noise: {loss.sigma: 0.5, augment.offset: 0.08, augment.drift: 0.05}
  dropped-frames: {augment.timing: drop}
  papers-loss: {loss.kind: regression, loss.similarity: distance, loss.temperature: 0.1}
  adam: {train.optimizer: adam, train.lr: 3e-3}
