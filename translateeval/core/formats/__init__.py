"""Reading and validating the files that users bring: test sets and predictions."""
