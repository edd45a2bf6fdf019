"""`score_mod` and `mask_mod`: Python functions that become a kernel's score region."""
