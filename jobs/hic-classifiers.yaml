# Classifiers compared on the same folds, over the chromosome-wide Hi-C candidates of the ten chr20 loci
# with the most peaks. These loci lie close together: hic-classifiers-spread.yaml takes others.
kind: locus
name: hic-classifiers
genome: ../data/hg19/chr20.fa.gz
contacts: ../data/rao2014_hic/GM12878.chr20.25kb.cool
top: 10
model: [odh3-svm, odh3-mtl, tnc-svm, tnc-cnn, tnc-rf, tnc-adaboost, tnc-knn, context-ridge]
