# DeepYY1's sweep over k, for word vectors and k-mer frequencies. The `summary` table has each model's
# `auc` and `seconds`.
kind: pairs
name: deepyy1-k-sweep
sequences: ../data/pairs/deepyy1/HCT116_train.tsv.gz
test: ../data/pairs/deepyy1/HCT116_test.tsv.gz
model:
  - word2vec2-cnn
  - word2vec3-cnn
  - word2vec4-cnn
  - word2vec5-cnn
  - word2vec6-cnn
  - word2vec7-cnn
  - word2vec8-cnn
  - kmer2-cnn
  - kmer3-cnn
  - kmer4-cnn
  - kmer5-cnn
  - kmer6-cnn
