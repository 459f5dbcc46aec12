package relay_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/relay"
)

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestARequestGoesInAndOutAgain(t *testing.T) {
	control, inPod := listen(t), listen(t)
	go func() { _ = relay.Serve(control, map[string]net.Listener{"1": inPod}) }()
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	defer echo.Close()
	client := relay.NewClient(t, control.Addr().String())
	client.Outward("1", "tcp", echo.Listener.Addr().String())
	url, want := "http://"+client.Inward(inPod.Addr().String()), strings.Repeat("안녕", 1<<20)
	for range 3 {
		response, err := http.Post(url, "text/plain", strings.NewReader(want))
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if string(got) != want {
			t.Fatalf("%d of %d bytes came back: %v", len(got), len(want), err)
		}
		echo.CloseClientConnections()
		http.DefaultClient.CloseIdleConnections()
	}
}
