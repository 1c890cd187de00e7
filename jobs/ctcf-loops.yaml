# A predictor of K562 CTCF loops that learns on chr20 and is tested on chr21.
kind: pairs
name: ctcf-loops
genome: [../data/hg19/chr20.fa.gz, ../data/hg19/chr21.fa.gz]
loops: ../data/pairs/loops/K562_CTCF_ChIAPET.hg19.bedpe.gz
motif: ../data/pairs/motifs/MA0139.1.jaspar
test_chrom: chr21
