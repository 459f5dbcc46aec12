package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/bench/peers/turn"
)

// began has the time of each streamed answer's first token, by its request's id.
var began sync.Map

func writerCard(w http.ResponseWriter, r *http.Request) {
	turn.Answer(w, map[string]any{
		"name": "writer", "capabilities": map[string]bool{"streaming": true},
		"supportedInterfaces": []map[string]string{
			{"url": "http://" + r.Host + "/writer", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
		},
	}, nil)
}

// write is the child that streams. It writes each token when that is due, and the driver notices a broken answer.
func write(w http.ResponseWriter, r *http.Request) {
	var in turn.RPC
	if json.NewDecoder(r.Body).Decode(&in) != nil || in.Method != "SendStreamingMessage" || in.Params == nil ||
		len(in.Params.Message.Parts) != 1 {
		http.Error(w, "want SendStreamingMessage", http.StatusBadRequest)
		return
	}
	id, masked := strings.CutPrefix(in.Params.Message.Parts[0].Text, turn.Spec.MaskedRequest+" ")
	if !masked {
		http.Error(w, "want the masked request", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(kind, fields string) {
		fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":%q,"result":{%q:{"taskId":%q,"contextId":"c",%s}}}`+"\n\n",
			in.ID, kind, id, fields)
		_ = http.NewResponseController(w).Flush()
	}
	tokens, _ := turn.Tokens()
	start := time.Now()
	began.Store(id, start)
	for i, token := range tokens {
		time.Sleep(time.Until(start.Add(time.Duration(i) * turn.TokenTime)))
		send("artifactUpdate",
			fmt.Sprintf(`"append":%t,"artifact":{"artifactId":"a","parts":[{"text":%q}]}`, i > 0, token))
	}
	send("statusUpdate", `"status":{"state":"TASK_STATE_COMPLETED"}`)
}

func tellBeginning(w http.ResponseWriter, r *http.Request) {
	start, _ := began.LoadAndDelete(r.PathValue("id"))
	turn.Answer(w, start, nil)
}
