from click.testing import CliRunner

from benchmarks import reliability
from meshcorr.benchmark.datasets import BUNDLED


def test_landmarks_lower_the_error_of_a_pair_that_counts_as_flawed(monkeypatch):
    monkeypatch.setattr(reliability, "ASTRAY", 5)
    monkeypatch.setattr(reliability.Dataset, "pairs", lambda *_: [("dog", "dog"), ("dog", "giraffe")])
    result = CliRunner().invoke(reliability.main, ["repair", str(BUNDLED)], catch_exceptions=False)
    (line,) = result.output.strip().splitlines()[2:]
    unaided, _, with_two = (float(cell.split()[0]) for cell in line.split("|")[4:7])
    assert "dog, giraffe" in line and with_two < unaided < reliability.FAILED


def test_calibration_counts_the_default_matcher_alone(tmp_path):
    rows = ["auto,0.1,40", "auto,0.1,3", "auto,0.9,20", "auto,0.99,1", "fmap,0.1,50"]
    (tmp_path / "pairs.csv").write_text("\n".join(["matcher,score,error", *rows]))
    result = CliRunner().invoke(
        reliability.main, ["score", str(tmp_path), "--plot", str(tmp_path / "plot.png")]
    )
    assert "| 0.10 | 0.50 | 2 | 1 |" in result.output and (tmp_path / "plot.png").exists()
    assert "1 of 2 failed maps" in result.output and "1 of 2 with an error under 5" in result.output
