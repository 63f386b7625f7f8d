import pytest
from fuzzing import READERS, indexes, takes
from support import touch_images


@pytest.mark.parametrize("reader", READERS)
def test_mutated_input_gives_a_result_or_an_input_error(reader, tmp_path):
    touch_images(tmp_path, "a.png", "sub/b.png")
    results = {takes(reader, tmp_path, seed) for seed in range(100)}
    assert results == ({True} if reader is indexes else {True, False})
