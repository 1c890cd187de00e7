# DeepYY1's model on its K562 test set, at loopcast's defaults: one epoch of word2vec, five blocked folds.
kind: pairs
name: deepyy1-k562-quick
sequences: ../data/pairs/deepyy1/K562_train.tsv.gz
test: ../data/pairs/deepyy1/K562_test.tsv.gz
model: word2vec-cnn
