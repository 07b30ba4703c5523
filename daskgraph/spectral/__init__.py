"""The mathematics of `refine`: choose the components, then fit each one's weights."""
