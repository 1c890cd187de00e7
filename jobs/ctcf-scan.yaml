# Loops on chr21 from sequence alone, judged against the called loops. Run ctcf-loops.yaml first.
kind: scan
name: ctcf-scan
run: ctcf-loops
genome: ../data/hg19/chr21.fa.gz
loops: ../data/pairs/loops/K562_CTCF_ChIAPET.hg19.bedpe.gz
