import pytest

from colonnade.errors import ColonnadeError, InputError
from colonnade.party.outputs import check_file, new_folder, write_private


def write(out, text, **options):
    with new_folder(out, **{"overwrite": True} | options) as draft:
        write_private(draft / "bank" / "model.json", b'{"format":"colonnade-model"}' + text)


def test_an_output_appears_whole_or_not_at_all(tmp_path):
    out = tmp_path / "deep" / "run"
    write(out, b"old", overwrite=False)

    def fail_halfway():
        with new_folder(out, overwrite=True) as draft:
            write_private(draft / "bank" / "model.json", b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    with pytest.raises(InputError, match="--overwrite"):
        write(out, b"new", overwrite=False)
    assert (out / "bank" / "model.json").read_bytes().endswith(b"old")
    write(out, b"new")
    assert (out / "bank" / "model.json").read_bytes().endswith(b"new")
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("stranger", ["notes.txt", "bank/notes.txt", "keras/model.json"])
def test_overwrite_spares_whatever_is_not_an_earlier_output(tmp_path, stranger):
    write(tmp_path / "run", b"")
    write_private(tmp_path / "run" / stranger, b"{}")
    with pytest.raises(InputError, match="even --overwrite"):
        write(tmp_path / "run", b"")
    assert (tmp_path / "run" / stranger).exists()


def test_overwrite_spares_an_earlier_output_that_is_now_an_input(tmp_path):
    write_private(pairs := tmp_path / "links" / "pairs.csv", b"a_id,b_id")
    (tmp_path / "alias.csv").symlink_to(pairs)
    with pytest.raises(InputError, match="would replace the input"):
        write(tmp_path / "links", b"", inputs=[tmp_path / "alias.csv"])


def test_what_appears_during_the_work_is_spared(tmp_path):
    def race():
        with new_folder(tmp_path / "run", overwrite=False) as draft:
            write_private(draft / "pairs.csv", b"ours")
            write_private(tmp_path / "run" / "pairs.csv", b"theirs")

    with pytest.raises(InputError, match="already exists"):
        race()
    assert (tmp_path / "run" / "pairs.csv").read_bytes() == b"theirs"


def test_an_empty_folder_is_free_unless_it_is_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "run").mkdir()
    monkeypatch.chdir(tmp_path / "run")
    with pytest.raises(InputError, match="working folder"):
        write(".", b"")
    monkeypatch.chdir(tmp_path)
    write("run", b"", overwrite=False)


def test_files_and_folders_are_not_confused(tmp_path):
    (tmp_path / "file").touch()
    for out in ("file", "file/run", "x" * 300):
        with pytest.raises(InputError):
            write(tmp_path / out, b"")
    with pytest.raises(InputError, match="not a file"):
        check_file(tmp_path, overwrite=True, inputs=[])
    with pytest.raises(ColonnadeError, match="Cannot write"):
        write_private(tmp_path / "file" / "part", b"")
