"""What Numba compiles: from a file's name to its crops, a chunk at a time, outside Python's lock.

`run.run_jobs` is the way in. Whatever is unusual or broken it leaves for Python, which then gives
the pixels or the error. So nothing here raises, or has to say why. `in_numpy` stands in for it
while it is compiled.
"""
