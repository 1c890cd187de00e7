# t-SNE of the training pairs' features. It fills the `embedding` table, which the report draws.
# The embedding does not depend on the classifier, so this takes the quickest.
kind: pairs
name: deepyy1-tsne
sequences: ../data/pairs/deepyy1/K562_train.tsv.gz
test: ../data/pairs/deepyy1/K562_test.tsv.gz
model: [word2vec-nb, tnc-nb]
tsne: true
