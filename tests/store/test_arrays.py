import numpy as np
import pandas as pd

from loopcast.core.sequences import Sequences
from loopcast.store.arrays import CHUNK_BYTES, read_states, write_states
from loopcast.store.directory import Directory
from loopcast.store.sequences import StoredSequences


def test_states_round_trip(tmp_path):
    arrays = {
        "a": np.arange(6, dtype=np.int8).reshape(2, 3).T,
        "b": np.array([0.5]),
        "none": np.empty((0, 4)),
    }
    other_values = {"raw": b"\0abc", "json": {"x": [1, None, "y"]}, "scalar": np.float32(2)}
    write_states(Directory.from_location(str(tmp_path)), [arrays, other_values, {}])
    first, second, third = read_states(Directory.from_location(str(tmp_path)))
    assert all(np.array_equal(first[k], v) and first[k].dtype == v.dtype for k, v in arrays.items())
    assert (second, third) == (other_values, {})


def test_any_sequences_are_read_by_id_across_chunks(tmp_path):
    rng = np.random.default_rng(0)
    rows = [rng.integers(5, size=n, dtype=np.uint8) for n in rng.integers(1, CHUNK_BYTES // 2, 20)]
    regions = pd.DataFrame({"chrom": "1", "start": np.arange(20), "end": 99})
    sequence_loader = StoredSequences(Directory.from_location(str(tmp_path)))
    sequence_loader.write(Sequences.from_codes(rows, regions))
    for ids in ([19, 0, 7, 7], list(range(20)), []):
        sequences = sequence_loader(np.array(ids, int))
        assert sequences.ids.tolist() == sequences.regions["start"].tolist() == ids
        assert all(np.array_equal(codes, rows[i]) for codes, i in zip(sequences, ids, strict=True))
