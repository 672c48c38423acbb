"""What the tasks share of the Gaussian distribution."""

# The standard deviation over the median absolute deviation.
MEDIAN_TO_STD = 1.4826
