"""The structural equation model: its syntax, its parameters, their estimation, and the learner."""
