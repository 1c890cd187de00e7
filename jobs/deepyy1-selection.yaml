# Incremental feature selection by F-score, inside each fold. It fills the `selection` table.
kind: pairs
name: deepyy1-selection
sequences: ../data/pairs/deepyy1/K562_train.tsv.gz
test: ../data/pairs/deepyy1/K562_test.tsv.gz
model: word2vec-cnn
select_features: true
