"""The most that jaxaug takes of each thing. docs/limits.md lists them for users."""

SIDE = 65_535
"""Of an output, in pixels: as much as a JPEG can have."""
OUTPUT_PIXELS = 2**28
BATCH_SIZE = 2**20
BATCH_BYTES = 16 << 30
"""Of one host's share of a batch."""
STEPS = 2**31 - 1
"""The train step counts in int32."""
CLASSES = 10_000_000
BOXES = 100_000
"""Of one image."""
THREADS = 1024
BATCHES_AHEAD = 1024
ASPECT = 1000
ROUNDS = 100
"""Layers that a policy applies to one image, or chains that it mixes."""
WINDOW = 1023
"""The side of a blur's window."""
STREAK = 255
"""The length of a motion blur."""
HOLES = 1024
ZOOM = 100
"""The factor by which `RandomZoomOut` and `ScaleJitter` may shrink or enlarge."""
VIEWS = 256
FRAMES = 4096
"""Of one clip in a batch."""
CHANNELS = 4096
"""Of an image that the loader keeps as it is."""
SIZES = 16
"""In a schedule."""
TILES = 256
"""Along one side of an image."""
TRANSFORMS = 256
"""In a config's `augment` list, with the nested ones."""
CONFIG_CHARACTERS = 2**18
"""With every alias written out."""
CONFIG_DEPTH = 32
"""Of nested lists and sections, and of files that extend each other."""
OUTLINE_PIXELS = 10_000_000
"""The length of all of one object's polygons. pycocotools needs 100 bytes for each pixel."""
KEYPOINTS = 10_000
"""Of one object."""
FIELD_VALUES = 2**24
"""The numbers in one example's label, or in one of its other fields."""
REPEATS = 1024
SHARDS = 1_000_000
"""The files that a range in braces names."""
TAR_KINDS = 64
"""The different endings of the members of one tar file."""
LABEL_FILE_BYTES = 64 << 20
"""Of the XML or text file of one image's boxes."""
CACHE_GB = 200
"""Of the cache on the disk, unless JAXAUG_CACHE_GB is set. A copy of ImageNet fits."""
