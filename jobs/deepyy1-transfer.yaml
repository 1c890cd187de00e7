# Each cell line's model on each cell line's pairs.
# Run deepyy1-k562-quick.yaml and deepyy1-hct116-quick.yaml first.
kind: transfer
name: deepyy1-transfer
runs: [deepyy1-k562-quick, deepyy1-hct116-quick]
