# From the top of the repository: docker build -f deploy/Dockerfile -t queuewhy .
FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/queuewhy && /opt/queuewhy/bin/pip install --no-cache-dir '/source[postgres]'

FROM python:3.12-slim
COPY --from=build /opt/queuewhy /opt/queuewhy
RUN install -d -o 65532 -g 65532 /data
ENV PATH=/opt/queuewhy/bin:$PATH QUEUEWHY_DB=/data/queuewhy.db
USER 65532:65532
WORKDIR /data
VOLUME /data
EXPOSE 8443 8444
ENTRYPOINT ["queuewhy"]
