# DeepYY1's comparison of classifiers, each on word vectors.
kind: pairs
name: deepyy1-classifiers
sequences: ../data/pairs/deepyy1/K562_train.tsv.gz
test: ../data/pairs/deepyy1/K562_test.tsv.gz
model: [word2vec-cnn, word2vec-mlp, word2vec-knn, word2vec-nb, word2vec-rf, word2vec-adaboost]
