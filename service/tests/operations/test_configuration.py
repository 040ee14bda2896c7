import pytest

from kernelgate_service.core.errors import SetupError
from kernelgate_service.operations.configuration import load_settings

CLEAN = '# 昆仑芯\n[local]\npools = ["cpu", "xpu"]\n\n[limits]\nlog_size = "1 MiB"\n'


def load(home, content, **environment):
    (home / "kernelgate.toml").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return load_settings(home, environment)


@pytest.mark.parametrize(
    "saved",
    [CLEAN, CLEAN.encode("utf-8-sig"), CLEAN.encode("utf-16"), CLEAN.replace("\n", "\r\n")],
    ids=["clean", "byte-order mark", "UTF-16", "CRLF"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    settings = load(tmp_path, saved)
    assert (settings.local.pools, settings.limits.log_size) == (["cpu", "xpu"], 2**20)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[local]\npool = []", "unknown key local.pool; did you mean pools?"),
        ("[gihtub]", "did you mean github?"),
        ('[[repositories]]\nname = "a/b"\nclone_ur = "x"', "did you mean clone_url?"),
        ('[local]\npools = ["a b"]', "local.pools[0]"),
        ("[local]\npools = cpu", "line 2"),
        ('[[repositories]]\nname = "a/b"\nclone_url = "x"\n' * 2, "a/b is listed twice"),
        (
            '[[repositories]]\nname = "a/b"\nclone_url = "x"\nallow = {cancle = ["wei"]}',
            "repositories[0].allow: 'cancle' is not a command; did you mean 'cancel'?",
        ),
        (CLEAN.encode("gbk"), "line 1 is not UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(SetupError) as refusal:
        load(tmp_path, content)
    assert message in str(refusal.value)


def test_the_environment_overrides_the_file(tmp_path):
    settings = load(tmp_path, CLEAN, KERNELGATE_LIMITS__LOG_SIZE="5", KERNELGATE_HOME="x")
    assert settings.limits.log_size == 5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```toml\n[local]\n```", "line 1.*Markdown fence"),
        ('[local]\npools =\u00a0["cpu"]', "line 2.*no-break space"),
        ("[local]\npools = [“cpu”]", "line 2.*left double quotation mark"),
    ],
)
def test_what_was_pasted_from_a_page_is_named(tmp_path, text, cause):
    (tmp_path / "kernelgate.toml").write_text(text)
    with pytest.raises(SetupError, match=cause):
        load_settings(tmp_path)
