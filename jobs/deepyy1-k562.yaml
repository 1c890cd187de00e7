# DeepYY1 on K562, as published: its own test set, ten random folds, and 50 epochs of word2vec.
# Word vectors are learned again in every fold, so this is long. One epoch, the default, scores about as well.
kind: pairs
name: deepyy1-k562
sequences: ../data/pairs/deepyy1/K562_train.tsv.gz
test: ../data/pairs/deepyy1/K562_test.tsv.gz
model: word2vec-cnn
word2vec_epochs: 50
split: random
folds: 10
