# DeepYY1 on HCT116, as published: its own test set, ten random folds, and 50 epochs of word2vec.
# Word vectors are learned again in every fold, so this is long. One epoch, the default, scores about as well.
kind: pairs
name: deepyy1-hct116
sequences: ../data/pairs/deepyy1/HCT116_train.tsv.gz
test: ../data/pairs/deepyy1/HCT116_test.tsv.gz
model: word2vec-cnn
word2vec_epochs: 50
split: random
folds: 10
