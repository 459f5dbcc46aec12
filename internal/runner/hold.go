package runner

// firstSegmentBytes is about the least text from which the output policy cuts its first segment.
const firstSegmentBytes = 600

// Hold returns how many bytes of an answer its producer can keep back without delaying the user.
// Until it has written them, it is free to begin again.
func (w *Work) Hold() int {
	if out := w.Project.Guardrails.Output; out == nil || out.Eager {
		return 0
	}
	return firstSegmentBytes
}
