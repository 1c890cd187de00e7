"""The stated limits. Input past one is refused before any long work."""

MAX_K = 6
MAX_ODH_DISTANCE = 1_000
MAX_SEQUENCE_LENGTH = 5_000_000  # bp in one sample's sequence; chromosomes may be any length
MAX_ROWS = 50_000_000  # in one table of regions, loops, sequence pairs or variants
MAX_LINE_BYTES = 64_000_000
MAX_JOB_FILE_BYTES = 1_000_000
MAX_JOB_FILE_VALUES = 100_000  # with aliases expanded
MAX_NAME_BYTES = 80  # a run's name, which must fit a file name when quoted
