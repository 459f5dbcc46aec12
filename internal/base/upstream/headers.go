package upstream

import (
	"maps"
	"net/http"
)

// AddHeaders has a client from Client send the headers with each request, in place of any of the same
// name that the request has. Like its token, they go to no other origin.
func AddHeaders(client *http.Client, headers http.Header) {
	if len(headers) > 0 {
		client.Transport = withHeaders{client.Transport, headers}
	}
}

type withHeaders struct {
	next    http.RoundTripper
	headers http.Header
}

func (w withHeaders) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	maps.Copy(req.Header, w.headers)
	return w.next.RoundTrip(req)
}
