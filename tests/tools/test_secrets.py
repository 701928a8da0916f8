import pytest

from signoff.tools.secrets import find, redact

RANDOM = "q7Zk2Lw9Xb4Nf8Rt3Vy6Hd1Jm5Pc0SgAeUiO"
KEY_BODY = f"{RANDOM}\n{RANDOM}"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("aws {} failed", "AKIA" + "Q7ZK2LW9XB4NF8RT"),
        ("cloning with {}.", "ghp_" + RANDOM),
        ("密钥是{}，请勿外传", "sk-proj-" + RANDOM),
        (r'{{"log": "key:\n{}"}}', "sk-ant-" + RANDOM),
        ("session {}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("postgresql://app:{}@db:5432/shop", "p@ss:word"),
        ("redis://:{}@cache", "letmein"),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
        ("headers={{'authorization': 'Bearer {}'}}", "abcdefgh"),
        ("Cookie: {}\nHost: shop", f"sid={RANDOM}; theme=dark"),
        ("login user=ann password={} ok", "hunter2"),
        ("jdbc:mysql://db/shop?user=root&password={}&ssl=true", "letmein"),
        ("Server=db;Uid=sa;Pwd={};", "letmein"),
        ("spring.datasource.password={}", "letmein"),
        ("DB_PASSWORD={}", "letmein"),
        ("db:\n  password: {}\n  port: 1", "letmein"),
        ('{{"password": "{}"}}', "letmein"),
        (r'{{"body": "{{\"password\":\"{}\"}}"}}', "letmein"),
        ("api_key: {}", RANDOM),
        ("aws_secret_access_key = {}", f"{RANDOM}/K+a"),
        ("数据库密码：{}，已过期", "Abc12345"),
        ("curl -sS -u admin:{} https://shop", "hunter22"),
        ("mysqldump -u root -p{} shop", "hunter22"),
        ("CREATE USER ann IDENTIFIED BY '{}';", "letmein"),
        ("<server><password>{}</password></server>", "letmein"),
        ("git clone https://{}@example.com/shop", RANDOM),
        ("POST /bot{}/sendMessage", "123456789:AA" + RANDOM[:33]),
        ("vault login {}", "hvs." + RANDOM),
        ("mysql --password {} shop", "hunter22"),
        ("{}\nnext", f"-----BEGIN RSA PRIVATE KEY-----\n{KEY_BODY}\n-----END RSA PRIVATE KEY-----"),
        ("{}\ncut off here", f"-----BEGIN PRIVATE KEY-----\n{KEY_BODY}"),
    ],
)
def test_hides_the_secret_and_nothing_else(template, secret):
    text = template.format(secret)
    assert redact(text) == template.format("[REDACTED]")
    assert len(find(text)) == 1
    assert secret not in find(text)[0]
    assert find(redact(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        "def login(password: str, token: str | None = None): connect(password=password, token=self.token)",
        "api_key = os.environ['API_KEY']; token = lexer.next_token(); secret = load(path2)",
        'password = "${DB_PASSWORD}"; token = "identifier"; api_key="<your key>"',
        "class Login:\n    password: SecretStr\n    old_password: string\n",
        "max_tokens=100000 if token == other1234 else 0",
        "Invalid password: please try again. Unexpected token: '}'",
        "commit 3c07139f2e480cab7055466cff48bce4c8ee159b of task-scheduler-with-a-long-name-2",
        "https://example.com:8080/users/@ann and postgres://user:password@host",
        "docker run -u 1000:1000 mysql -p 3306:3306; curl -u ann:$TOKEN; <password>${env.PASS}</password>",
        "Access denied for user 'root' (using password: YES)",
    ],
)
def test_leaves_ordinary_code_and_prose(text):
    assert redact(text) == text
    assert find(text) == []


def test_hides_this_process_own_keys(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "plain words/42")
    monkeypatch.setenv("KEYBOARD", "dvorak-2")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    text = "postgres dvorak-2\nsent plain words/42 as plain%20words%2F42"
    assert redact(text) == "postgres dvorak-2\nsent [REDACTED] as [REDACTED]"
    assert find(text) == ["the value of $SHOP_API_KEY (line 2)"]
