# Where K562 replication origins lie along YY1 loops, beside CTCF loops.
kind: profile
name: deepyy1-origins
loops:
  - ../data/pairs/deepyy1/K562_pos_loop.csv.gz
  - ../data/pairs/loops/K562_CTCF_ChIAPET.hg19.bedpe.gz
features: ../data/pairs/origins/K562_train_pos.hg19.bed.gz
