# DeepYY1's model on its HCT116 test set, at loopcast's defaults: one epoch of word2vec, five blocked folds.
kind: pairs
name: deepyy1-hct116-quick
sequences: ../data/pairs/deepyy1/HCT116_train.tsv.gz
test: ../data/pairs/deepyy1/HCT116_test.tsv.gz
model: word2vec-cnn
