"""Reads files on a disk or in a bucket, and caches what is learnt of them."""
