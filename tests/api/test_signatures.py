import inspect

import pytest

import loopcast


@pytest.mark.parametrize("call", [loopcast.odh_features, loopcast.Run.table, loopcast.Store.query])
def test_a_signature_can_be_read_though_its_result_type_is_imported_lazily(call):
    assert inspect.signature(call).return_annotation in ("csr_array", "pd.DataFrame")
