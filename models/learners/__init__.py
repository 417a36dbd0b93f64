"""The learners, and the contract that they keep."""
