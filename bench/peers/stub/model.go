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

// complete is the scripted model. It answers at once, unless it is asked for a stream.
func complete(w http.ResponseWriter, r *http.Request) {
	var in turn.Chat
	if json.NewDecoder(r.Body).Decode(&in) != nil || len(in.Messages) == 0 {
		http.Error(w, "want a chat", http.StatusBadRequest)
		return
	}
	text := turn.SameMasks(in.Messages[len(in.Messages)-1].Content)
	id, masked := strings.CutPrefix(text, turn.Spec.MaskedRequest+" ")
	if !masked {
		http.Error(w, "want the masked request", http.StatusBadRequest)
		return
	}
	calls.Add(1)
	if in.Stream {
		stream(w, id)
		return
	}
	turn.Answer(w, turn.Completion{
		ID: "chatcmpl-" + id, Object: "chat.completion", Created: time.Now().Unix(), Model: in.Model,
		Choices: []turn.Choice{{
			Message: turn.ChatMessage{Role: "assistant", Content: turn.Spec.Reply}, FinishReason: "stop",
		}},
		Usage: map[string]int{"prompt_tokens": 70, "completion_tokens": 210, "total_tokens": 280},
	}, nil)
}

func chunk(choice turn.Choice) []byte {
	data, err := json.Marshal(turn.Completion{
		ID: "chatcmpl-stream", Object: "chat.completion.chunk", Model: "scripted", Choices: []turn.Choice{choice},
	})
	turn.Check(err)
	return fmt.Appendf(nil, "data: %s\n\n", data)
}

var chunks = sync.OnceValue(func() (chunks [][]byte) {
	tokens, _ := turn.Tokens()
	for _, token := range tokens {
		chunks = append(chunks, chunk(turn.Choice{Delta: turn.ChatMessage{Content: token}}))
	}
	return chunks
})

// stream writes each token when it is due. The driver notices a broken answer.
func stream(w http.ResponseWriter, id string) {
	w.Header().Set("Content-Type", "text/event-stream")
	start := time.Now()
	began.Store(id, start)
	for i, chunk := range chunks() {
		time.Sleep(time.Until(start.Add(time.Duration(i) * turn.TokenTime)))
		_, _ = w.Write(chunk)
		_ = http.NewResponseController(w).Flush()
	}
	_, _ = fmt.Fprintf(w, "%sdata: [DONE]\n\n", chunk(turn.Choice{FinishReason: "stop"}))
}

func tellBeginning(w http.ResponseWriter, r *http.Request) {
	start, _ := began.LoadAndDelete(r.PathValue("id"))
	turn.Answer(w, start, nil)
}
