# Samarth's experiment on GM12878 5C peaks: the ten loci with the most positives, at K = 3 and 5,
# alone and multitask. The random split is the paper's; the blocked split keeps neighbours in one fold.
kind: locus
name: samarth-gm12878
genome: ../data/hg19/encode_regions.fa.gz
loops: ../data/sanyal2012_5c/GM12878.peaks.bedpe
candidates: ../data/sanyal2012_5c/fragments.bed
loci: ../data/sanyal2012_5c/tss_fragments.bed
top: 10
model: [odh3-svm, odh5-svm, odh3-mtl, odh5-mtl]
split: [blocked, random]
