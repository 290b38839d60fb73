"""The steps that build a lab, a file or folder per subject, and the operations that run them."""
