"""A copy of the home's studies and models in MLflow. The home is the truth, and nothing is read back.

Only the process that `publishing` starts imports MLflow, so its delays, output and settings stay there.
"""
