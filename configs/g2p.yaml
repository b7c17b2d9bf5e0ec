# French spelling to pronunciation. It names only its data: the rest is chosen from that.
# Get the data with: transformer-cli fetch g2p
# Try: transformer-cli decode g2p bonjour oiseau
vars:
  lang: fre   # 8,000 words: bul, dut, fre, hun, kor. 800 words: gre, ice, ita, rum, wel_sw.
task:
  name: text
  train: cwd:data/g2p/${lang}_train.tsv
  valid: cwd:data/g2p/${lang}_dev.tsv
  test: cwd:data/g2p/${lang}_test.tsv
