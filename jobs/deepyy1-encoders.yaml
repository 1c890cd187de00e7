# DeepYY1's comparison of encoders, each with the CNN.
kind: pairs
name: deepyy1-encoders
sequences: ../data/pairs/deepyy1/K562_train.tsv.gz
test: ../data/pairs/deepyy1/K562_test.tsv.gz
model: [word2vec-cnn, nac-cnn, dnc-cnn, tnc-cnn, kmer4-cnn, eiip-cnn, nv-cnn]
