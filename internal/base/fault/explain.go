package fault

import (
	"errors"
	"net"
	"regexp"
	"syscall"

	"github.com/sluice/sluice/internal/base/say"
)

var httpStatus = regexp.MustCompile(`\bHTTP status [1-5]\d\d\b`)

// Explain returns what may be kept with a task of why it failed, besides the code: the Detail, or else the
// little that is known to hold no content. It may be empty.
func (e *Error) Explain() string {
	if e.Detail != "" {
		return e.Detail
	}
	if sentence := say.WithoutValues(e.Public); sentence != "" {
		return sentence
	}
	if e.Cause == nil {
		return ""
	}
	if status := httpStatus.FindString(e.Cause.Error()); status != "" {
		return "The server answered with " + status + "."
	}
	if _, ok := errors.AsType[*net.DNSError](e.Cause); ok {
		return "The server's name could not be resolved."
	}
	if errors.Is(e.Cause, syscall.ECONNREFUSED) {
		return "The server refused the connection."
	}
	if _, ok := errors.AsType[*net.OpError](e.Cause); ok {
		return "The connection to the server failed."
	}
	return ""
}
