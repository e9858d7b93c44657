"""Learning a machine unattended, and what a person can teach."""
