import loopcast
from support.pinned_results import extract_store


def test_format_1_verdicts_have_a_metric_and_its_values(tmp_path):
    extract_store(1, tmp_path)
    store = loopcast.Store(tmp_path / "store")
    for table in (store.query("select * from verdicts"), store.run("locus").table("verdicts", metric="auc")):
        assert set(table["metric"]) == {"auc"}
        assert table["value"].equals(table["auc"])
        assert table["control_value"].equals(table["control_auc"])
