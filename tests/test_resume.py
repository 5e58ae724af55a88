import pytest
import safetensors.torch
import torch

from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.errors import DollyLoopError
from dollyloop.core.files import resume
from dollyloop.core.files.resume import Resume


def settings(**changes):
    return {"seed": 1, "path": parse_moves("pan left 10", 5), "photos": {0: torch.ones(3, 2, 2)}, **changes}


@pytest.fixture
def output(tmp_path):
    Resume(tmp_path / "out.mp4", settings()).save("state", {"step": torch.tensor(3)})
    return tmp_path / "out.mp4"


def test_the_same_settings_find_their_parts(output):
    state = Resume(output, settings())
    grid = torch.arange(6.0).reshape(2, 3)
    state.save("chunk-1", {"grid": grid, "view": grid.T})
    assert state.load("state")["step"] == 3
    assert torch.equal(state.load("chunk-1")["view"], grid.T)
    assert state.load("chunk-2") is None
    state.clear()
    assert not list(output.parent.iterdir())


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"path": parse_moves("pan left 11", 5)},
        {"photos": {1: torch.ones(3, 2, 2)}},
        {"added": ""},
        {"seed": None},
    ],
)
def test_other_settings_are_refused_by_name_and_the_state_is_kept(output, change):
    with pytest.raises(DollyLoopError, match=rf"other settings \({next(iter(change))}\)"):
        Resume(output, settings(**change))
    assert Resume(output, settings()).load("state")
    assert Resume(output, settings(**change), restart=True).load("state") is None


def test_an_option_that_is_left_out_may_be_newer_than_the_state(output):
    assert Resume(output, settings(added=None)).load("state")["step"] == 3


def test_a_file_counts_by_its_contents(tmp_path):
    for name, text in (("a", "one"), ("b", "one"), ("c", "two")):
        (tmp_path / name).write_text(text)
    a, b, c = (resume.fingerprint(tmp_path / name) for name in "abc")
    assert a == b != c


def test_cut_and_newer_state_is_refused(output, monkeypatch):
    state = Resume(output, settings())
    with monkeypatch.context() as patch:
        patch.setattr(resume, "VERSION", resume.VERSION + 1)
        state.save("state", {"step": torch.tensor(4)})
    with pytest.raises(DollyLoopError, match="newer"):
        Resume(output, settings())
    file = state.folder / "state.safetensors"
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(DollyLoopError, match="damaged"):
        Resume(output, settings())


def test_a_full_disk_keeps_the_last_state(output, monkeypatch):
    def fill(tensors, file, metadata):
        file.write_bytes(b"half")
        raise safetensors.SafetensorError("No space left on device")

    monkeypatch.setattr(safetensors.torch, "save_file", fill)
    with pytest.raises(DollyLoopError, match="No space left"):
        Resume(output, settings()).save("state", {"step": torch.tensor(4)})
    assert Resume(output, settings()).load("state")["step"] == 3


def test_restarting_discards_cut_state_and_keeps_a_users_files(output):
    folder = output.with_name("out.mp4.resume")
    (folder / "state.safetensors").write_bytes((folder / "state.safetensors").read_bytes()[:99])
    (folder / "notes.txt").write_text("mine")
    Resume(output, settings(), restart=True)
    assert [file.read_text() for file in folder.iterdir()] == ["mine"]


@pytest.mark.parametrize("name", ["state", "lora"])
def test_tensors_that_another_program_saved_are_refused_and_kept(output, name):
    file = output.with_name("out.mp4.resume") / f"{name}.safetensors"
    safetensors.torch.save_file({"weight": torch.ones(1)}, file, {"format": "pt"})
    with pytest.raises(DollyLoopError, match=f"holds {name}"):
        Resume(output, settings(), restart=True)
    assert safetensors.torch.load_file(file)["weight"] == 1
