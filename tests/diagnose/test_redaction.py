import pytest

from stackmend.system.redact import printable, redact

SECRET = "Zq81" + "x7Kd" * 8


@pytest.mark.parametrize(
    "template",
    [
        "Cloning https://{}@git.example/lab/tools.git",
        "https://conda.example/t/{}/lab/linux-64",
        "403 for url: https://files.example/a.whl?X-Amz-Signature={}&X-Amz-Expires=60",
        "> Authorization: Bearer {}",
        "{{'Authorization': 'token {}'}}",
        "+ export AWS_SECRET_ACCESS_KEY={}",
        "WANDB_API_KEY='{}' python train.py",
        "CI_JOB_TOKEN={}",
        '{{"db_password": "{}"}}',
        "password: {}",
        "twine upload --password {} dist/*",
        "train.py --hf_token {} --lr 1",
        "Namespace(hub_token='{}')",
        "bad credentials ghp_{}",
        "logging in with hf_{}.",
    ],
)
def test_a_secret_is_hidden_and_nothing_else(template):
    assert redact(template.format(SECRET)) == template.format("****").replace("ghp_*", "*").replace("hf_*", "*")


@pytest.mark.parametrize(
    "text",
    [
        "tokenizers==0.15.2 secret==0.8 tiktoken==0.6.0",
        "max_tokens=4096, eos_token='</s>', hub_token=None, password=None",
        "git+ssh://git@git.example/lab/tools.git",
        "export HF_TOKEN=$TOKEN",
        "sudo: a password is required",
        "hf_hub_download_with_retries_and_a_long_name()",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_a_quoted_password_is_hidden_past_its_spaces():
    assert redact('PGPASSWORD="correct horse" psql') == 'PGPASSWORD="****" psql'


def test_escape_codes_and_direction_marks_are_removed():
    assert printable("\x1b]0;title\x07\x1b[31mred\x1b(B\x1b[m\x9b\u202e") == "red"


def test_an_address_loses_its_user_name_too():
    assert redact("https://me:p@ss@index.example/simple") == "https://****@index.example/simple"
