# A model for each 25 kb bin of chr20 that has 20 or more Hi-C peaks: about a thousand tasks.
kind: locus
name: hic-every-locus
genome: ../data/hg19/chr20.fa.gz
contacts: ../data/rao2014_hic/GM12878.chr20.25kb.cool
all: true
min_positives: 20
