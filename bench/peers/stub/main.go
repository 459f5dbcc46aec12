// The child agent shared by all peers: it answers an A2A 1.0 SendMessage at
// once with 1,000 characters that hold an e-mail address and a phone number.
// It is also the scripted model, which gives the same answer to a chat, and a child that streams.
package main

import (
	"encoding/json"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/sluice/sluice/bench/peers/turn"
)

var calls atomic.Int64

func main() {
	http.HandleFunc("POST /v1/chat/completions", complete)
	http.HandleFunc("POST /writer", write)
	http.HandleFunc("GET /writer/.well-known/agent-card.json", writerCard)
	http.HandleFunc("GET /began/{id}", tellBeginning)
	http.HandleFunc("POST /billing", func(w http.ResponseWriter, r *http.Request) {
		var in turn.RPC
		if json.NewDecoder(r.Body).Decode(&in) != nil || in.Method != "SendMessage" || in.Params == nil ||
			len(in.Params.Message.Parts) != 1 || in.Params.Message.Parts[0].Text != turn.Spec.MaskedRequest {
			http.Error(w, "want SendMessage with the masked request", http.StatusBadRequest)
			return
		}
		calls.Add(1)
		turn.Answer(w, turn.RPC{JSONRPC: "2.0", ID: in.ID, Result: &turn.Body{Message: turn.Message{
			MessageID: in.ID + "-a", ContextID: in.Params.Message.ContextID,
			Role: "ROLE_AGENT", Parts: []turn.Part{{Text: turn.Spec.Reply}},
		}}}, nil)
	})
	http.HandleFunc("GET /calls", func(w http.ResponseWriter, _ *http.Request) {
		turn.Answer(w, calls.Load(), nil)
	})
	turn.Check(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
