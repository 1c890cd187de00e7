# Samarth's validation: models trained on 5C score all of chr21, and are judged against Hi-C.
# Run samarth-gm12878.yaml first.
kind: scan
name: samarth-validation
run: samarth-gm12878
genome: ../data/hg19/chr21.fa.gz
contacts: ../data/rao2014_hic/GM12878.chr21.10kb.cool
labels: paper
model: [odh3-svm, odh5-svm, odh3-mtl, odh5-mtl]
