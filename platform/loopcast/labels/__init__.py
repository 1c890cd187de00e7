"""From contacts and loops to labelled pairs of regions."""
