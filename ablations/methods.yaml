# The paper's Tables 1, 2 and S2: CASA beside the methods it is compared with, all on poses.
name: methods
data: demo
seeds: 3
base: {recipe: paper}
arms:
  contrastive: {recipe: contrastive}
  tcc: {recipe: tcc}
  lav: {recipe: lav}
  tcn: {recipe: tcn}
  shuffle-and-learn: {recipe: sal}
