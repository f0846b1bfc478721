"""The client files that services and tools hand out, certificates, and MSK's IAM. No broker is needed."""

import json
import ssl
import subprocess
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from botocore import auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from kafka.net.sasl import get_sasl_mechanism
from local_registry import http_server
from streamlof_kafka import ServiceError
from streamlof_kafka.security import client_options, read_properties, resolve

SECURITY = "org.apache.kafka.common.security"
IAM = {"sasl.jaas.config": "software.amazon.msk.auth.iam.IAMLoginModule required;"}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "client.properties").write_text(text)
        return read_properties(tmp_path / "client.properties")

    return read


@pytest.mark.parametrize(
    "login",
    [
        "sasl.mechanisms=PLAIN\nsasl.username=KEY\nsasl.password=a\\b;c='d\"\n",
        f"sasl.jaas.config={SECURITY}.plain.PlainLoginModule required \\\n"
        '  username="KEY" \\\n'
        r"""  password="a\\\\b;c='d\\"";"""
        "\nclient.dns.lookup=use_all_dns_ips\n! comment\nacks=all\n",
    ],
)
def test_both_kinds_of_file_give_the_same_login(read, login):
    given = read(
        f"# Required\nbootstrap.servers=broker:9092\nsecurity.protocol=SASL_SSL\n{login}"
        "session.timeout.ms=45000\n"
        "ssl.endpoint.identification.algorithm=https\nschema.registry.url=https\\://registry\n"
        "basic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=me:s3cret\n"
    )
    options = client_options(given)
    login = [options[f"sasl_{name}"] for name in ("mechanism", "plain_username", "plain_password")]
    assert login == ["PLAIN", "KEY", "a\\b;c='d\""]
    assert (given["bootstrap.servers"], given["schema.registry.url"]) == ("broker:9092", "https://registry")


def test_oauth_in_a_java_file(read):
    given = read(
        "sasl.oauthbearer.token.endpoint.url=https://127.0.0.1:9/token\n"
        f"sasl.login.callback.handler.class={SECURITY}.oauthbearer.OAuthBearerLoginCallbackHandler\n"
        f"sasl.jaas.config={SECURITY}.oauthbearer.OAuthBearerLoginModule required clientId='me' "
        "clientSecret='s3cret' extension_logicalCluster='lkc-1' extension_identityPoolId=pool-2;"
    )
    assert resolve(given)["sasl.oauthbearer.client.secret"] == "s3cret"
    provider = client_options(given)["sasl_oauth_token_provider"]
    assert provider.extensions() == {"logicalCluster": "lkc-1", "identityPoolId": "pool-2"}


@pytest.mark.parametrize(
    ("jaas", "message"),
    [
        ('PlainLoginModule required username="me" password="s3cret;', "must be MODULE required"),
        ('com.sun.security.auth.module.Krb5LoginModule required keyTab="s3cret";', "one of the modules"),
        ('ScramLoginModule required username="me" password="s3cret";', "needs a sasl.mechanism"),
        ('IAMLoginModule required awsRoleArn="s3cret";', "AWS_PROFILE"),
        ('OAuthBearerLoginModule required clientSecret="s3cret";', "needs sasl.oauthbearer.token"),
    ],
)
def test_logins_that_cannot_be_used(jaas, message):
    with pytest.raises(ServiceError, match=message) as refusal:
        client_options({"sasl.jaas.config": jaas})
    assert "s3cret" not in str(refusal.value)


@pytest.fixture(scope="module")
def authority(tmp_path_factory, java):
    """A plain OpenSSL authority, which lacks the key usage that Python 3.13 demands, and its certificates."""
    folder = tmp_path_factory.mktemp("authority")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    signed = f"{new} -CA ca.pem -CAkey ca.key"
    store = "keytool -importcert -noprompt -file ca.pem -storepass changeit"
    for command in (
        f"{new} -subj /CN=ca -keyout ca.key -out ca.pem",
        f"{new} -subj /CN=ca -keyout other.key -out other.pem",
        f"{signed} -subj /CN=a -addext subjectAltName=IP:127.0.0.1 -keyout a.key -out a.pem",
        f"{signed} -subj /CN=b -addext subjectAltName=DNS:b.invalid -keyout b.key -out b.pem",
        "openssl pkcs12 -export -in b.pem -inkey b.key -out b.p12 -passout pass:changeit",
        f"{store} -keystore ca.p12 -storetype PKCS12",
        f"{store} -keystore ca.jks -storetype JKS",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def connect(authority, server, properties, mutual=False):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(authority / f"{server}.pem", authority / f"{server}.key")
    tls.load_verify_locations(authority / "ca.pem")
    tls.verify_mode = ssl.CERT_REQUIRED if mutual else ssl.CERT_NONE
    files = {name: str(authority / value) for name, value in properties.items() if name.endswith("location")}
    with http_server(lambda request: (200, "hello"), tls) as url:
        return httpx2.get(url, verify=client_options(properties | files)["ssl_context"]).json()


def test_a_private_authority_is_accepted_and_the_chain_and_the_name_are_checked(authority, monkeypatch):
    def strict_as_in_python_3_13(usual=ssl.create_default_context, **options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_as_in_python_3_13)
    assert connect(authority, "a", {"ssl.ca.location": "ca.pem"}) == "hello"
    for server, trusted in (("a", "other.pem"), ("b", "ca.pem")):
        with pytest.raises(httpx2.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            connect(authority, server, {"ssl.ca.location": trusted})


def test_java_stores(authority):
    stores = {"ssl.truststore.location": "ca.p12", "ssl.keystore.location": "b.p12"}
    stores |= {"ssl.truststore.password": "changeit", "ssl.keystore.password": "changeit"}
    assert connect(authority, "a", stores, mutual=True) == "hello"
    with pytest.raises(ServiceError, match=r"ssl\.truststore\.location.*password"):
        connect(authority, "a", stores | {"ssl.truststore.password": "wrong"})
    with pytest.raises(ServiceError, match="keytool -importkeystore"):
        connect(authority, "a", {"ssl.truststore.location": "ca.jks"})


def test_the_iam_login_has_the_signature_that_botocore_gives(made_up_aws):
    host = "boot-1.c2.kafka-serverless.eu-west-1.amazonaws.com"
    made_up_aws.setenv("AWS_SESSION_TOKEN", "made+up/token")
    options = client_options(IAM, [f"{host}:9098"])
    sent = json.loads(get_sasl_mechanism(options["sasl_mechanism"])(host=host, **options).auth_bytes())

    signed_at = datetime.strptime(sent["x-amz-date"], auth.SIGV4_TIMESTAMP).replace(tzinfo=UTC)
    made_up_aws.setattr(auth, "get_current_datetime", lambda: signed_at)
    request = AWSRequest("GET", f"https://{host}/?Action=kafka-cluster%3AConnect")
    keys = Credentials("MADEUPKEY", "made/up+secret", "made+up/token")
    auth.SigV4QueryAuth(keys, "kafka-cluster", "eu-west-1", expires=900).add_auth(request)
    expected = {name.lower(): value for name, value in parse_qsl(urlsplit(request.url).query)}
    assert "x-amz-signature" in expected
    assert expected.items() <= sent.items()


def test_iam_without_a_region_or_credentials(made_up_aws):
    with pytest.raises(ServiceError, match="set AWS_REGION"):
        client_options(IAM, ["127.0.0.1:9098"])
    made_up_aws.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(ServiceError, match="no AWS credentials"):
        client_options(IAM, ["127.0.0.1:9098"])
