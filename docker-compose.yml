# A demo: Apache Kafka, a generator of card events, the scorer and a tail of its alerts.
#   docker compose up --build
name: streamlof

x-streamlof: &streamlof
  build: .
  init: true
  depends_on:
    topics:
      condition: service_completed_successfully

services:
  kafka:
    image: apache/kafka:4.3.1
    ports:
      - 127.0.0.1:9092:9092
    # Setting any KAFKA_ variable drops all of the image's defaults.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 10s
      timeout: 20s
      retries: 12

  topics:
    image: apache/kafka:4.3.1
    depends_on:
      kafka:
        condition: service_healthy
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic events --partitions 3

  generator:
    <<: *streamlof
    command: python examples/card_events.py --bootstrap-servers kafka:19092 --topic events --rate 500

  scorer:
    <<: *streamlof
    command: >-
      streamlof kafka --bootstrap-servers kafka:19092
      --input events --output scores --alerts alerts --group fraud
      --key card --time time --metrics-port 8000
    restart: unless-stopped
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
      interval: 5s
      start_period: 2m

  alerts:
    <<: *streamlof
    depends_on:
      scorer:
        condition: service_healthy
    command: >-
      python -m kafka.consumer --bootstrap-servers kafka:19092 --topic alerts --group alert-tail
      -C isolation_level=read_committed -C auto_offset_reset=earliest
