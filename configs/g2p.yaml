# French spelling to pronunciation. It names only its data: the rest is chosen from that.
# Get the data with: transformer-cli fetch g2p
# Try: transformer-cli decode g2p bonjour oiseau
task:
  name: text
  train: cwd:data/g2p/fre_train.tsv
  valid: cwd:data/g2p/fre_dev.tsv
  test: cwd:data/g2p/fre_test.tsv
