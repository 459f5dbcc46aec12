package a2achild

import (
	"bytes"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/child/a2apart"
)

// usageIn returns the usage that an event reports, as JSON, or nil. SDKs differ in which metadata
// they let an agent write, so each place counts, and the outermost one wins.
func usageIn(event a2a.Event) []byte {
	var places []map[string]any
	var status a2a.TaskStatus
	switch event := event.(type) {
	case *a2a.Task:
		status = event.Status
		for _, artifact := range event.Artifacts {
			if artifact != nil {
				places = append(places, artifact.Metadata)
			}
		}
	case *a2a.TaskStatusUpdateEvent:
		status = event.Status
	case *a2a.TaskArtifactUpdateEvent:
		if event.Artifact != nil {
			places = append(places, event.Artifact.Metadata)
		}
	}
	if status.Message != nil {
		places = append(places, status.Message.Metadata)
	}
	var report any
	for _, metadata := range append(places, event.Meta()) {
		if metadata[child.UsageKey] != nil {
			report = metadata[child.UsageKey]
		}
	}
	if report == nil {
		return nil
	}
	return a2apart.Encode(report)
}

// readUsage passes on an event's report. A task that is being answered still has the one that came
// with its question, which has been counted.
func (x *exchange) readUsage(event a2a.Event) {
	report := usageIn(event)
	if _, snapshot := event.(*a2a.Task); !snapshot || !bytes.Equal(report, x.counted) {
		x.ReportUsage(report)
	}
}
