// Package subjects spells the public subjects, headers, ids and schemas, for the services and the client.
package subjects

import (
	"bytes"
	"strings"
)

const (
	// ContentType is the header that selects the JSON form; protobuf needs none.
	ContentType = "Content-Type"
	// JSON is that header's value.
	JSON = "application/json"
	// Traceparent is the W3C header that puts a submit in its sender's trace.
	Traceparent = "traceparent"
	// Tracestate goes with it.
	Tracestate = "tracestate"
	// ChunkBytes is the most that one chunk of a blob holds.
	ChunkBytes = 512 << 10
)

// IsJSON reports whether a message is in the JSON form. The header's name may be in any
// case, and may be left out: none of our protobuf messages begins with a brace.
func IsJSON(header map[string][]string, data []byte) bool {
	for name, values := range header {
		if strings.EqualFold(name, ContentType) && len(values) > 0 &&
			strings.HasPrefix(strings.ToLower(values[0]), JSON) {
			return true
		}
	}
	return bytes.HasPrefix(data, []byte("{"))
}

// Submit is the inbox of a tenant.
func Submit(orch, tenant string) string { return "sluice." + orch + ".submit." + tenant }

// Event is where a task's events are stored. A plain subscriber also sees publishes
// that the stream refused, so it uses Live instead.
func Event(orch, tenant, task string) string {
	return "sluice." + orch + ".event." + tenant + "." + task
}

// Live is where the server repeats each stored event.
func Live(orch, tenant, task string) string {
	return "sluice." + orch + ".live." + tenant + "." + task
}

// Export is the request subject of a verb that only operators may use.
func Export(orch, tenant, verb string) string {
	return "sluice." + orch + ".export." + tenant + "." + verb
}

// API is the request subject of a verb.
func API(orch, tenant, verb string) string {
	return "sluice." + orch + ".api." + tenant + "." + verb
}

// Ready is where each replica of a service is asked whether it is ready.
func Ready(orch string) string { return "sluice." + orch + ".ready" }
