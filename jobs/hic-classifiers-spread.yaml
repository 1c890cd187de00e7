# As hic-classifiers.yaml, on loci all along chr20: of one bin every 2 Mb, those with 20 or more peaks.
kind: locus
name: hic-classifiers-spread
genome: ../data/hg19/chr20.fa.gz
contacts: ../data/rao2014_hic/GM12878.chr20.25kb.cool
loci: hic-classifiers-spread.bed
all: true
min_positives: 20
model: [odh3-svm, odh3-mtl, tnc-svm, tnc-cnn, tnc-rf, tnc-adaboost, tnc-knn, context-ridge]
