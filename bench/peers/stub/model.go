package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/peers/turn"
)

// complete is the scripted model. It answers at once.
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
	turn.Answer(w, turn.Completion{
		ID: "chatcmpl-" + id, Object: "chat.completion", Created: time.Now().Unix(), Model: in.Model,
		Choices: []turn.Choice{{
			Message: turn.ChatMessage{Role: "assistant", Content: turn.Spec.Reply}, FinishReason: "stop",
		}},
		Usage: map[string]int{"prompt_tokens": 70, "completion_tokens": 210, "total_tokens": 280},
	}, nil)
}
