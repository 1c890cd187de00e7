# A starting point: copy this file, and put in your own paths.
# A loop predictor from called loops (ChIA-PET, HiChIP or HiCCUPS).
kind: pairs
name: my-loops
genome: genome.fa
loops: loops.bedpe
motif: factor.jaspar  # leave it out to find motifs in the anchors
test_chrom: chr2
