"""Takes the image out of a serialised `tf.train.Example` where it lies.

protobuf copies a value twice, under Python's lock. For raw pixels that costs a third of a resize.
"""

_FIRST, _SECOND = 0x0A, 0x12  # the tags of a message's first two fields, where they have a length


def split_off(example: bytes | memoryview, name: bytes) -> tuple[memoryview, bytes] | None:
    """The one bytes value of the feature `name`, and a `tf.train.Features` of all the others.

    None if the record is laid out in any but the usual way.
    """
    view = memoryview(example)
    try:
        first, last = _field(view, 0, _FIRST)
        entry = first
        while last == len(view) and entry < last:
            inside, following = _field(view, entry, _FIRST)
            start, end = _field(view, inside, _FIRST)
            if view[start:end] == name:
                start = end
                for tag in (_SECOND, _FIRST, _FIRST):  # the feature, its list, the value
                    start, end = _field(view, start, tag)
                    if end != following:
                        return None
                return view[start:end], b"".join((view[first:entry], view[following:]))
            entry = following
    except (IndexError, ValueError):
        pass
    return None


def _field(view: memoryview, place: int, tag: int) -> tuple[int, int]:
    """Where the content of the field at `place` starts and ends."""
    if view[place] != tag:
        raise ValueError
    byte = view[place + 1]
    length, shift, start = byte & 127, 7, place + 2
    while byte > 127:
        byte = view[start]
        length, shift, start = length | (byte & 127) << shift, shift + 7, start + 1
    if start + length > len(view):
        raise ValueError
    return start, start + length
