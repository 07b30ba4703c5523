"""The mathematics of `learn`. A block of data is nodes x samples, in float64."""
