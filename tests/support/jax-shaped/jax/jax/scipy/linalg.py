from numpy.linalg import solve  # noqa: F401
