# Twenty examples such as "Ada Lovelace" → "Lovelace, A.". It names only its data.
# Try: transformer-cli decode names "Grace Hopper"
task:
  name: text
  train: shipped:names.tsv
