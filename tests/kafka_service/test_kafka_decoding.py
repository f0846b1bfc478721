"""From bytes to rows, with no broker: each format's types, references and headers, and Debezium."""

import base64
import contextlib
import io
import json
import random
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace
from urllib.parse import urlsplit

import fastavro
import pytest
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2, wrappers_pb2
from local_registry import http_server
from streamlof_kafka import ServiceError, Settings
from streamlof_kafka.decoding import Decoder
from streamlof_kafka.errors import RegistryAway

from streamlof import Fields

BASE = {"bootstrap_servers": "127.0.0.1:9", "input": "in", "output": "out", "group": "g"}
FRAME = b"\0\0\0\0\x07"
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
DECIMAL = "org.apache.kafka.connect.data.Decimal"


def reader(fields=None, **settings):
    decoder = Decoder(Settings(**BASE | settings), fields or Fields())

    def read(value, headers=()):
        value = value if isinstance(value, bytes) else json.dumps(value).encode()
        origin = {"topic": "in", "partition": 0, "offset": 0, "timestamp": 0}
        row, event = decoder.read(SimpleNamespace(key=None, value=value, headers=headers, **origin))
        assert json.loads(event) == json.loads(json.dumps(row, default=float))
        return json.loads(event)

    return read


@contextlib.contextmanager
def with_registry(entries, **settings):
    def answer(request):
        entry = entries.get(urlsplit(request.path).path)
        return (200, entry) if entry else (404, {"error_code": 40403})

    with http_server(answer) as url:
        yield reader(schema_registry=url, **settings)


def avro_bytes(schema, value):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def in_base64(unscaled):
    return base64.b64encode(unscaled.to_bytes(unscaled.bit_length() // 8 + 1, signed=True)).decode()


def test_avro_with_references_logical_types_and_an_id_in_a_header():
    place = record("geo.Place", lat="double")
    fields = {
        "at": {"type": "long", "logicalType": "timestamp-micros"},
        "amount": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}],
        "digest": "bytes",
        "state": {"type": "enum", "name": "State", "symbols": ["OPEN", "PAID"]},
    }
    value = {
        "at": NOON,
        "amount": Decimal("-9000.50"),
        "digest": b"\xff",
        "state": "PAID",
        "place": {"lat": 1.5},
    }
    payload = avro_bytes(record("Payment", **fields, place=place), value)
    entry = {
        "schema": json.dumps(record("Payment", **fields, place="geo.Place")),
        "references": [{"name": "geo.Place", "subject": "geo/place", "version": 3}],
    }
    guid = uuid.UUID(int=7)
    entries = dict.fromkeys(("/schemas/ids/7", f"/schemas/guids/{guid}"), entry)
    with with_registry(entries | {"/subjects/geo%2Fplace/versions/3": {"schema": json.dumps(place)}}) as read:
        expected = value | {"at": "2026-03-01T12:00:00Z", "amount": -9000.5, "digest": "/w=="}
        assert read(FRAME + payload) == expected
        assert read(payload, [("__value_schema_id", b"\x01" + guid.bytes)]) == expected
        assert read({"amount": 1}) == {"amount": 1}
        for wrong in (payload[:-1], payload + b"\0"):
            with pytest.raises(ValueError, match="does not fit its Avro schema"):
                read(FRAME + wrong)
    with with_registry(entries) as read, pytest.raises(RegistryAway):
        read(FRAME + payload)


def test_avro_that_nests_without_end_is_refused():
    schema = record("Link", next=["null", "Link"])
    with with_registry({"/schemas/ids/7": {"schema": json.dumps(schema)}}) as read:
        assert read(FRAME + b"\x02\x00") == {"next": {"next": None}}
        for depth in (200, 500_000):
            with pytest.raises(ValueError, match=r"nested|Recursion"):
                read(FRAME + b"\x02" * depth + b"\x00")


PLACE = 'syntax = "proto3"; package geo; message Place { double lat = 1; }'
PAYMENTS = """syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "confluent/type/decimal.proto";
import "place.proto";
message Other { int32 n = 1; }
message Outer {
  message Payment {
    enum State { OPEN = 0; PAID = 1; }
    google.protobuf.Timestamp at = 1;
    confluent.type.Decimal amount = 2;
    int64 count = 3;
    optional double tip = 4;
    State state = 5;
    geo.Place place = 6;
    google.protobuf.DoubleValue fee = 7;
    map<string, float> extras = 8;
    repeated string tags = 9;
  }
}"""


@pytest.fixture(scope="module")
def descriptors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protos")
    (folder / "place.proto").write_text(PLACE)
    (folder / "payments.proto").write_text(PAYMENTS)
    known = (module.DESCRIPTOR.serialized_pb for module in (timestamp_pb2, wrappers_pb2, decimal_pb2))
    files = descriptor_pb2.FileDescriptorSet(file=map(descriptor_pb2.FileDescriptorProto.FromString, known))
    (folder / "known").write_bytes(files.SerializeToString())
    flags = ["-I.", "--descriptor_set_in=known", "--include_imports", "-oall", "payments.proto"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags], cwd=folder, check=True)
    return {
        f.name: f for f in descriptor_pb2.FileDescriptorSet.FromString((folder / "all").read_bytes()).file
    }


@pytest.mark.parametrize("form", ["source", "descriptor"])
def test_protobuf_with_imports_nested_messages_and_zeros(descriptors, form):
    pool = descriptor_pool.DescriptorPool()
    for file in descriptors.values():
        pool.Add(file)
    payment = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Outer.Payment"))(
        at={"seconds": int(NOON.timestamp())},
        amount={"value": (900025).to_bytes(3), "scale": 2},
        place={"lat": 1.5},
        fee={"value": 0},
        extras={"wash": 2.5},
        tags=["a"],
    )
    texts = [
        source if form == "source" else base64.b64encode(descriptors[name].SerializeToString()).decode()
        for name, source in (("payments.proto", PAYMENTS), ("place.proto", PLACE))
    ]
    references = [{"name": "place.proto", "subject": "place", "version": 1}]
    entries = {
        "/schemas/ids/7": {"schemaType": "PROTOBUF", "schema": texts[0], "references": references},
        "/subjects/place/versions/1": {"schemaType": "PROTOBUF", "schema": texts[1]},
    }
    with with_registry(entries) as read:
        assert read(FRAME + b"\x04\x02\x00" + payment.SerializeToString()) == {
            "at": "2026-03-01T12:00:00Z",
            "amount": 9000.25,
            "count": 0,
            "tip": None,
            "state": "OPEN",
            "place": {"lat": 1.5},
            "fee": 0,
            "extras": {"wash": 2.5},
            "tags": ["a"],
        }
        assert read(FRAME + b"\x00\x08\x05") == {"n": 5}
        rng = random.Random(0)
        for wrong in (
            b"",
            b"\x02\x08",
            b"\x00\x08",
            *(b"\x04\x02\x00\xff" + rng.randbytes(9) for _ in range(50)),
        ):
            with pytest.raises(ValueError, match="does not fit its Protobuf schema"):
                read(FRAME + wrong)


def test_a_schema_that_cannot_be_used_stops_the_service():
    entries = {
        "/schemas/ids/7": {"schemaType": "PROTOBUF", "schema": 'syntax = "proto3"; import "lost.proto";'}
    }
    with with_registry(entries) as read, pytest.raises(ServiceError, match=r"PROTOBUF schema 7.*lost\.proto"):
        read(FRAME + b"\0")


def change(after, op="c"):
    return {"before": None, "after": after, "source": {"db": "shop"}, "op": op, "ts_ms": 1772366400000}


def test_debezium_json_that_carries_its_schema():
    columns = [
        {"field": "amount", "type": "bytes", "name": DECIMAL, "parameters": {"scale": "2"}},
        {"field": "rate", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal", "fields": []},
        {"field": "paid", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        {"field": "shop", "type": "string"},
    ]
    schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": columns}]}
    row = {"amount": in_base64(900000), "rate": {"scale": 3, "value": in_base64(-15)}, "shop": "fuel"}
    row["paid"] = int(NOON.timestamp()) * 10**6
    expected = {"amount": 9000, "rate": -0.015, "shop": "fuel", "paid": "2026-03-01T12:00:00Z"}
    read = reader(debezium=True)
    assert read({"schema": schema, "payload": change(row, "u")}) == expected
    assert read({"schema": {"type": "struct", "fields": columns}, "payload": row}) == expected
    for value, reason in (
        ({"schema": schema, "payload": change(None, "d")}, "deletion"),
        ({"schema": None, "payload": None}, "tombstone"),
        ({"amount": 1, "__deleted": "true"}, "deletion"),
        ({"schema": schema, "payload": change({"amount": "9,000"})}, "field 'after.amount'"),
        ({"schema": {"fields": [3]}, "payload": {}}, "schema"),
    ):
        with pytest.raises(ValueError, match=reason):
            read(value)


def test_debezium_through_a_registry():
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2, "connect.name": DECIMAL}
    row = record("shop.Value", amount=money, day={"type": "int", "connect.name": "io.debezium.time.Date"})
    source = record("Source", db="string")
    envelope = record(
        "shop.Envelope", before=["null", row], after=["null", "Value"], source=source, op="string"
    )
    column = {"type": "string", "title": DECIMAL, "connect.parameters": {"scale": "2"}}
    described = {
        "properties": {"after": {"oneOf": [{"type": "null"}, {"$ref": "#/definitions/row"}]}},
        "definitions": {"row": {"properties": {"amount": column}}},
    }
    entries = {
        "/schemas/ids/7": {"schema": json.dumps(envelope)},
        "/schemas/ids/8": {"schemaType": "JSON", "schema": json.dumps(described)},
    }
    with with_registry(entries, debezium=True) as read:
        payload = avro_bytes(envelope, change({"amount": Decimal("9000.00"), "day": 1}))
        assert read(FRAME + payload) == {"amount": 9000, "day": "1970-01-02T00:00:00Z"}
        assert read(b"\0\0\0\0\x08" + json.dumps(change({"amount": in_base64(900000)})).encode()) == {
            "amount": 9000
        }


def test_decimals_without_a_schema_are_never_taken_for_words():
    rows = [{"amount": in_base64(cents), "shop": "fuel"} for cents in (1250, 900000, 99, 4310)]
    read = reader(debezium=True, decimals={"amount": 2})
    assert [read(change(row))["amount"] for row in rows] == [12.5, 9000, 0.99, 43.1]
    with pytest.raises(ServiceError, match="--decimal amount=2"):
        list(map(reader(debezium=True), map(change, rows)))
    assert list(map(reader(Fields(categorical=["amount"]), debezium=True), map(change, rows))) == rows
    notes = [{"note": note} for note in ("thank you", "AA==", "AQ==", "Ag==")]
    assert list(map(reader(debezium=True), map(change, notes))) == notes


@pytest.mark.parametrize("url", ["registry:8081", "ftp://registry", "http://", "http://me:s3cret@[::1"])
def test_a_registry_address_that_is_not_one(url):
    with pytest.raises(ServiceError, match="must be a URL") as refusal:
        reader(schema_registry=url)
    assert "s3cret" not in str(refusal.value)
