# The image of every service:  docker build -t sluice .
# The trial's agents:          docker build -t sluice-desk-agents --target desk-agents .

FROM docker.io/library/golang:1.26 AS source
WORKDIR /src
ENV CGO_ENABLED=0
COPY go.mod go.sum ./
RUN go mod download
COPY . .

FROM source AS build-desk-agents
RUN go build -trimpath -o /desk-agents ./examples/support-desk/agents

FROM scratch AS desk-agents
COPY --from=build-desk-agents /desk-agents /desk-agents
USER 65532:65532
ENTRYPOINT ["/desk-agents"]

FROM source AS build
# A program that adds workflows gives its own main package here.
ARG MAIN=./cmd/sluice
RUN go build -trimpath -o /sluice "$MAIN"

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /sluice /sluice
USER 65532:65532
ENTRYPOINT ["/sluice"]
