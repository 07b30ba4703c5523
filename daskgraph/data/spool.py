"""Parsed numbers put by for later: in memory while they are few, and then in a temporary file."""

import pickle
from contextlib import ExitStack
from dataclasses import replace
from tempfile import SpooledTemporaryFile
from threading import Lock
from uuid import uuid4

import dask.array as da
import numpy as np
from scipy import sparse

from daskgraph.data.matrices import Matrix, dense

SPOOL_BYTES = 2**27


class Spool:
    """Takes bands of whole rows, and gives them back as a matrix that only the client can read."""

    def __init__(self, stack: ExitStack, columns: int) -> None:
        self.file = stack.enter_context(SpooledTemporaryFile(SPOOL_BYTES))  # noqa: SIM115
        self.columns, self.lock = columns, Lock()
        self.heights: dict[int, int] = {}
        """Of each band, by its offset in the file."""

    def put(self, band: np.ndarray) -> None:
        self.heights[offset := self.file.tell()] = len(band)
        packed = offset > SPOOL_BYTES and (band != 0).mean() < 0.25
        pickle.dump(sparse.csr_array(band) if packed else band, self.file, pickle.HIGHEST_PROTOCOL)

    def matrix(self) -> Matrix:
        name = f"parsed-{uuid4().hex}"
        graph = {(name, k, 0): (self._get, offset) for k, offset in enumerate(self.heights)}
        chunks = tuple(self.heights.values()) or (0,), (self.columns,)
        return replace(Matrix.of(da.Array(graph, name, chunks, np.float64)), home="client")

    def _get(self, offset: int) -> np.ndarray:
        with self.lock:
            self.file.seek(offset)
            return dense(pickle.load(self.file))
