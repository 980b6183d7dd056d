"""Default values of user-facing parameters. The module imports nothing, so the CLI can read it at start-up."""

DEFAULT_METHOD = "quick"
DEFAULT_TARGET_ERROR = 0.05
DEFAULT_TEST_FRACTION = 0.2
DEFAULT_PAUSE_S = 0.2  # Longer than the closure of a stop consonant.
