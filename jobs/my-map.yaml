# A starting point: copy this file, and put in your own paths.
# Locus models from a Hi-C map.
kind: locus
name: my-map
genome: genome.fa
contacts: map.mcool  # or .cool, .hic, HiC-Pro; a list for replicates
resolution: 25kb
chrom: chr1
top: 10  # or `all: true`
model: [context-ridge, odh3-svm]
