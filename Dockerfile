FROM python:3.12-slim

WORKDIR /app
COPY pyproject.toml README.md ./
COPY streamlof streamlof
COPY connectors connectors
RUN pip install --no-cache-dir ".[kafka]" \
    && rm -r streamlof connectors \
    && useradd --create-home --uid 10001 streamlof
COPY examples/card_events.py examples/

USER 10001
ENV PYTHONUNBUFFERED=1 NUMBA_CACHE_DIR=/home/streamlof/kernels
# Compile now, so that a container starts scoring at once. On another kind of CPU it compiles again.
RUN python -c "import streamlof; streamlof.warm_up()"

CMD ["streamlof", "--help"]
