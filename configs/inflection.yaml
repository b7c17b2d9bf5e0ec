# Inflect German words from 1,000 examples: a lemma and its tags give the form.
# Get the data with: transformer-cli fetch inflection
# Try: transformer-cli decode inflection Hund --features "N;DAT;PL"
vars:
  lang: german   # or arabic, finnish, navajo, russian, turkish
  size: medium   # or low, which has 100 rows
task:
  name: text
  train:
    file: cwd:data/inflection/${lang}-train-${size}.tsv
    columns: [1, 2]
    features: 3
  valid: cwd:data/inflection/${lang}-dev.tsv
  test: cwd:data/inflection/${lang}-test.tsv
