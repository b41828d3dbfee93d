# The supplement's Table S3: embedding each frame from the frames so far only.
name: online
data: demo
seeds: 3
base: {recipe: paper}
arms:
  online: {eval.online: on}
  tcc: {recipe: tcc}
  lav: {recipe: lav}
