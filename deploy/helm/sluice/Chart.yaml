apiVersion: v2
name: sluice
description: An agent mesh on NATS JetStream
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
