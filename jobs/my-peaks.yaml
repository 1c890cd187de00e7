# A starting point: copy this file, and put in your own paths.
# Locus models from called peaks (5C, 4C or capture Hi-C).
kind: locus
name: my-peaks
genome: genome.fa
loops: [replicate1.bedpe, replicate2.bedpe]  # a positive is a peak in every replicate
candidates: fragments.bed  # every fragment that could be a partner
loci: baits.bed
top: 10  # or `all: true`
model: [odh3-svm, odh3-mtl]
