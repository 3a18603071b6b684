import pytest

import venule as vn


def search(centre):
    return vn.minimize(lambda x: (x[0] - centre) ** 2, [(-5, 5)], "random", budget=20)


def test_a_result_gets_a_folder_that_reopens_and_links_its_files(tmp_path):
    best = search(1)
    page = vn.write_report(best, tmp_path, title="A <search>", paper=True).read_text("utf-8")
    assert "<h1>A &lt;search&gt;</h1>" in page
    for file in ("figure-convergence.svg", "figure-convergence.pdf", "table-best-point.tex"):
        assert f'href="{file}"' in page
        assert (tmp_path / file).stat().st_size
    assert not (tmp_path / "experiment.toml").exists()
    assert vn.load(tmp_path).value == best.value


def test_other_results_and_edited_figures_are_kept(tmp_path):
    vn.write_report(search(1), tmp_path)
    (tmp_path / "figure-convergence.svg").write_text("edited")
    assert 'href="figure-convergence-2.svg"' in vn.write_report(search(1), tmp_path).read_text(
        "utf-8"
    )
    with pytest.raises(vn.InputError, match="overwrite=True"):
        vn.write_report(search(2), tmp_path)
    vn.write_report(search(2), tmp_path, overwrite=True)
    assert (tmp_path / "figure-convergence.svg").read_text() == "edited"


def test_steps_may_have_any_name(tmp_path):
    vn.write_report({"../a": search(1), "..\\a": search(2)}, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len(vn.load(tmp_path / "out")) == 2


@pytest.mark.parametrize("results", [{}, ["a"], {"a": 1}])
def test_anything_else_is_refused(results, tmp_path):
    with pytest.raises(vn.InputError, match="takes a study's result"):
        vn.write_report(results, tmp_path)
