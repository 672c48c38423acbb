import numpy as np
import pytest

from fieldwise import InputError, ShearletTransform


@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (2, 2), (7, 8), (16, 16), (12, 9)])
def test_the_frame_is_tight_and_the_inverse_is_its_adjoint(rng, shape):
    transform, size = ShearletTransform(shape), np.prod(shape)
    matrix = np.array([transform.forward(pixel.reshape(shape)).ravel() for pixel in np.eye(size)]).T
    np.testing.assert_allclose(matrix.T @ matrix, np.eye(size), atol=1e-12)
    bands = rng.normal(size=(49, *shape))
    np.testing.assert_allclose(transform.inverse(bands).ravel(), matrix.T @ bands.ravel(), atol=1e-12)


@pytest.mark.parametrize(("down", "across", "scale"), [(0, 48, 4), (24, 24, 3), (-24, 12, 3), (12, 0, 2), (6, -6, 1)])
def test_a_wave_falls_in_the_band_of_its_scale_and_direction(down, across, scale):
    transform, (rows, cols) = ShearletTransform((128, 128)), np.indices((128, 128))
    bands = transform.forward(np.cos(2 * np.pi * (down * rows + across * cols) / 128).astype("f4"))
    of_scale = np.sum(bands**2, axis=(1, 2)) * (transform.scales == scale)
    assert bands.dtype == np.float32 and of_scale.sum() > 0.49 * np.sum(bands**2)
    assert transform.directions[of_scale.argmax()] == pytest.approx(np.degrees(np.arctan2(down, across)) % 180)


def test_gaps_and_other_shapes_are_refused():
    for image, words in ((np.full((4, 4), np.nan), "missing"), (np.zeros((4, 5)), "shape")):
        with pytest.raises(InputError, match=words):
            ShearletTransform((4, 4)).forward(image)
