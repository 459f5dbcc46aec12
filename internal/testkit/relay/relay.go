// Package relay carries TCP connections into a cluster and out of it, through one port-forward to one pod.
//
// A test then reaches Services by their names, as an application does, and pods reach the test's scripted agents.
// Each connection is a stream of HTTP/2, since kubectl ends a port-forward when any connection in it breaks.
package relay

import (
	"io"
	"net"
	"net/http"
	"time"
)

func protocols() *http.Protocols {
	p := new(http.Protocols)
	p.SetUnencryptedHTTP2(true)
	return p
}

// Serve is the end in the pod. It takes a [Client] on control, and the cluster's connections on the ports.
func Serve(control net.Listener, ports map[string]net.Listener) error {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /dial/{address}", func(w http.ResponseWriter, r *http.Request) {
		conn, err := net.DialTimeout("tcp", r.PathValue("address"), 5*time.Second)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		carry(w, r, conn)
	})
	for port, listener := range ports {
		waiting := make(chan net.Conn)
		go each(listener, func(conn net.Conn) { waiting <- conn })
		mux.HandleFunc("POST /accept/"+port, func(w http.ResponseWriter, r *http.Request) {
			select {
			case conn := <-waiting:
				carry(w, r, conn)
			case <-r.Context().Done():
			}
		})
	}
	return (&http.Server{Handler: mux, Protocols: protocols()}).Serve(control)
}

func each(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go handle(conn)
	}
}

func carry(w http.ResponseWriter, r *http.Request, conn net.Conn) {
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, r.Body)
		_ = conn.Close()
	}()
	stream := flushing{w}
	if _, err := stream.Write(nil); err == nil {
		_, _ = io.Copy(stream, conn)
	}
}

type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(b []byte) (int, error) {
	n, err := f.w.Write(b)
	if err == nil {
		err = http.NewResponseController(f.w).Flush()
	}
	return n, err
}
