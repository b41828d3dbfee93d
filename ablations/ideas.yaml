# Ideas of your own beside the default recipe: an augmentation, an encoder and a loss from ideas.py.
# Its metric, last_event_error, is scored too, and could be the `objective`.
name: ideas
data: demo
seeds: 3
plugins: [ideas.py]
arms:
  occlude: {augment.occlude: on, occlude.share: 0.1}
  transformer: {model.encoder: transformer, transformer.layers: 2}
  smooth: {loss.smoothness: 0.1}
