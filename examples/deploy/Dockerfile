# From the root of the repository: docker build -f examples/deploy/Dockerfile -t belay .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /belay ./host/cmd/belay

# Add what your stdio servers need, such as Node, to this stage.
FROM debian:stable-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --home-dir /var/lib/belay --create-home belay
COPY --from=build /belay /usr/local/bin/belay
COPY examples/deploy/belay.hcl /etc/belay/
USER 10001
VOLUME /var/lib/belay
EXPOSE 8080
# tini reaps what a server's own children leave behind.
ENTRYPOINT ["tini", "--", "belay"]
CMD ["serve", "--config", "/etc/belay", "--state", "/var/lib/belay", "--http", "0.0.0.0:8080", "--log-format", "json"]
