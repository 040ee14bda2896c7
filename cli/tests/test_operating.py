import json
import stat

from rich.cells import cell_len


def test_a_token_is_shown_once_and_stored_hashed(kernelgate, tmp_path):
    kernelgate("pool", "add", "xpu")
    secret = kernelgate("token", "create", "--pool", "xpu", "--name", "lab").stdout.strip()
    assert secret.startswith("kgw_")
    assert all(secret.encode() not in f.read_bytes() for f in (tmp_path / "home").glob("*.db*"))

    assert kernelgate("token", "revoke", 1).exit_code == 0

    (token,) = json.loads(kernelgate("token", "list", "--json").stdout)
    assert (token["name"], token["pools"], bool(token["revoked_at"])) == ("lab", ["xpu"], True)
    actions = [entry["action"] for entry in json.loads(kernelgate("audit", "--json").stdout)]
    assert actions == ["revoke token", "create token", "add pool"]


def test_a_token_file_is_private_and_kept_while_it_is_live(kernelgate, tmp_path):
    kernelgate("pool", "add", "xpu")
    file, seen = tmp_path / "xpu.token", []
    for step in (None, None, "revoke"):
        if step:
            kernelgate("token", step, 1)
        kernelgate("token", "create", "--pool", "xpu", "--output", file)
        seen.append(file.read_text())
    assert seen[0] == seen[1] != seen[2]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_mistakes_exit_2_and_name_the_cause(kernelgate, tmp_path):
    kernelgate("pool", "add", "metax")
    for arguments, cause in [
        (("pool", "add", "good", "no good"), "cannot name a pool"),
        (("token", "create", "--pool", "metx"), "did you mean 'metax'?"),
        (("token", "revoke", 7), "there is no token 7"),
        (("pool", "drain", "metax", "ghost"), "has no worker 'ghost'"),
        (("backup", tmp_path / "home"), "is not empty"),
        (("restore", tmp_path), "not a finished backup"),
        (("submit", tmp_path), "is not a git repository"),
        (("submit", "acme/chip"), "no service is running"),
    ]:
        refused = kernelgate(*arguments)
        assert (refused.exit_code, cause in refused.output) == (2, True), refused.output
    assert "good" not in kernelgate("pool", "list").stdout


def test_a_backup_is_restored_into_a_new_home(kernelgate, tmp_path):
    kernelgate("pool", "add", "metax")
    assert kernelgate("backup", tmp_path / "copy").exit_code == 0
    assert kernelgate("restore", tmp_path / "copy", "--home", tmp_path / "new").exit_code == 0
    assert "metax" in kernelgate("pool", "list", "--home", tmp_path / "new").stdout


def test_columns_stay_aligned_after_wide_characters(kernelgate):
    kernelgate("pool", "add", "cpu")
    for name in ("北京实验室", "lab"):
        kernelgate("token", "create", "--pool", "cpu", "--name", name)
    rows = kernelgate("token", "list").output.splitlines()[1:]
    assert [cell_len(row.partition("cpu")[0]) for row in rows] == [16, 16]
