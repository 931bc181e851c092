"""What a released archsim stored still opens whole. These files are never regenerated."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from sweep_project import csv_rows

import archsim
from archsim.segmentation import mesh

FORMATS = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_result_a_sweep_and_a_model_open(folder, tmp_path):
    result, stored = archsim.load(folder / "result"), (folder / "result/result.json").read_text()
    assert result.document == json.loads(stored)
    assert hashlib.sha256(result.labels.tobytes()).hexdigest() == result.answer["sha256"]
    result.save(tmp_path / "result")
    assert result.finding.cause in " ".join(str(archsim.load(tmp_path / "result")).split())

    sweep = archsim.Sweep.load(folder / "sweep")
    assert [row["workload.size"] for row in sweep.rows] == [10, 10, 1000, 1000]
    sweep.save(tmp_path / "sweep")
    assert archsim.Sweep.load(tmp_path / "sweep").rows == sweep.rows

    tables = json.loads((folder / "model.json").read_text())
    for name, table in mesh.load_model(folder / "model.json")._asdict().items():
        assert np.array_equal(table, tables[name])


def test_what_format_1_did_not_count_is_not_shown_as_zero(tmp_path):
    old = archsim.load(FORMATS[0] / "result")
    assert "Float operations" in str(old)
    assert "Integer" not in str(old)
    assert "Overflows" not in str(old)
    new = archsim.run("jacobi")
    comparison = archsim.compare(old, new)
    assert [run["overflows"] for run in comparison.runs] == [None, 0]
    comparison.save(tmp_path / "both")
    first, second = csv_rows(tmp_path / "both" / "comparison.csv")
    assert (first["int_add"], first["overflows"]) == ("", "")
    assert (second["int_add"], second["overflows"]) == (str(new.operations["int_add"]), "0")
    assert old.machine["timing_models"]["t800-20"] == new.machine["timing_models"]["t800-20"]

    sweep = archsim.Sweep.load(FORMATS[0] / "sweep")
    assert all(design.get("int_mul") is None for design in sweep.designs)
    with pytest.raises(archsim.InputError, match="overflows"):
        sweep.search("overflows==0")
