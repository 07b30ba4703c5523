"""The mathematics of `learn`: arrays in, arrays out. A dense block is nodes x samples."""
