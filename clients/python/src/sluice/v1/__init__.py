"""The public messages of the wire contract, as protoc generates them."""
