"""What a released archsim stored still opens whole. These files are never regenerated."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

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
