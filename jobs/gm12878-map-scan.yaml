# The map of chr21, compared with GM12878's own. Run gm12878-map.yaml first.
kind: scan
name: gm12878-map-scan
run: gm12878-map
genome: ../data/hg19/chr21.fa.gz
contacts: ../data/maps/GM12878.25kb.cool
track:
  ctcf: ../data/tracks/GM12878_CTCF.hg19.narrowPeak.gz
  rad21: ../data/tracks/GM12878_RAD21.hg19.narrowPeak.gz
  h3k27ac: ../data/tracks/GM12878_H3K27ac.hg19.broadPeak.gz
