# GM12878's Hi-C map, learned on chr20 from three peak files.
kind: map
name: gm12878-map
genome: ../data/hg19/chr20.fa.gz
contacts: ../data/maps/GM12878.25kb.cool
exclude: ../data/maps/exclude.hg19.bed
motif: ../data/pairs/motifs/MA0139.1.jaspar
track:
  ctcf: ../data/tracks/GM12878_CTCF.hg19.narrowPeak.gz
  rad21: ../data/tracks/GM12878_RAD21.hg19.narrowPeak.gz
  h3k27ac: ../data/tracks/GM12878_H3K27ac.hg19.broadPeak.gz
