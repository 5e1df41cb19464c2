import numpy as np

from specfind.gasnet.recipe import squeezed


def test_squeezing_is_arcsinh_over_all_of_single_precision():
    sizes = np.concatenate([np.geomspace(1e-40, 3e38, 5001), np.linspace(0, 9, 5001)])
    values = np.array([sizes, -sizes], np.float32)
    np.testing.assert_allclose(squeezed(values.copy()), np.arcsinh(values), rtol=3e-7, atol=3e-7)
    assert squeezed(np.array([np.nan, np.inf, -np.inf])).tolist() == [0, 0, 0]
    assert squeezed(np.empty((0, 3))).shape == (0, 3)
