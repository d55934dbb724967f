"""Bounds on what a submission may hold, set well above the largest honest files."""

from graders.units import GIB, MIB

MAX_SUBMISSION_BYTES = 2 * GIB
MAX_UNPACKED_BYTES = 2 * GIB
MAX_GRADING_BYTES = 16 * GIB  # of memory
MAX_LINE_BYTES = 128 * MIB  # one run-length mask of a billion pixels fits on a line
MAX_HEADER_BYTES = MIB  # together with any title above it
MAX_TITLE_ROWS = 50
MAX_COLUMNS = 5_000
MAX_ROWS = 30_000_000
MAX_CELLS = 150_000_000
MAX_ARCHIVE_MEMBERS = 1_000
MAX_BOXES_PER_ROW = 10_000
MAX_RUNS_PER_ROW = 10_000_000
MAX_WORDS_PER_ROW = 100_000
MAX_TEXT_CHARACTERS = 100_000
MAX_MAGNITUDE = 1e150  # the squares of MAX_ROWS such errors still have a finite sum

MAX_EXAMPLES = 3
MAX_EXAMPLE_CHARACTERS = 60
MAX_MESSAGES = 30
