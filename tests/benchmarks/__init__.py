"""Speed against plain NumPy, SciPy and scikit-learn. Run with `python -m benchmarks`."""
