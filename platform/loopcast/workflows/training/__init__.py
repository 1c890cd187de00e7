"""What locus and pair jobs share: kernels, cross-validation, final models and verdicts."""
