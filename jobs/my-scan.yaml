# A starting point: copy this file, and put in your own paths.
# Predictions along a chromosome, from a finished run.
kind: scan
name: my-scan
run: my-loops
genome: genome.fa
chrom: chr2
loops: loops.bedpe  # to validate against; a locus run also takes `contacts`
