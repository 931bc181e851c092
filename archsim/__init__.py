"""A hardware simulator that counts the work as the real arithmetic runs."""
