package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/bench/peers/turn"
	"github.com/sluice/sluice/client"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// anonymous is the gateway's user in a project without [auth].
const anonymous = "anonymous"

type object = map[string]any

// gateway sends the reference turn over A2A with no options, so each answer comes with its history.
func gateway(ports []string) peer {
	type message struct{ Parts []turn.Part }
	return peer{
		turn: func(_ int, req turn.Request) (turn.Result, error) {
			var out struct {
				Result struct {
					Task struct {
						Artifacts, History []message
						Status             struct {
							Message struct{ Metadata struct{ ErrorCode string } }
						}
					}
				}
			}
			err := turn.Call(bg, "http://127.0.0.1:"+*door+"/", object{
				"jsonrpc": "2.0", "id": req.ID, "method": "SendMessage", "params": object{"message": object{
					"messageId": req.ID, "contextId": req.ID, "role": "ROLE_USER",
					"parts": []object{{"text": req.Text}, {"data": json.RawMessage(req.Route)}},
				}},
			}, &out)
			task := out.Result.Task
			if err != nil || len(task.Artifacts) == 0 {
				code := task.Status.Message.Metadata.ErrorCode
				return turn.Result{Blocked: code == sluicev1.CodeGuardrailBlocked}, err
			}
			if len(task.History) != 2 || task.History[0].Parts[0].Text != turn.Spec.MaskedRequest ||
				task.History[1].Parts[0].Text != turn.Spec.MaskedReply {
				return turn.Result{}, fmt.Errorf("the answer's history is %+v", task.History)
			}
			return turn.Result{Text: task.Artifacts[0].Parts[0].Text}, nil
		},
		history: storedHistory(connect(ports), anonymous),
	}
}

// besideClient takes turns between a peer and the Go client on one mesh, so that the machine's drift cancels out.
func besideClient(to, direct peer) string {
	const rounds = 20
	var through, without phase
	for range rounds {
		through.ms = append(through.ms, load(to, 1, *measure/rounds).ms...)
		without.ms = append(without.ms, load(direct, 1, *measure/rounds).ms...)
	}
	slices.Sort(through.ms)
	slices.Sort(without.ms)
	a, b := through.quantile(.5), without.quantile(.5)
	return fmt.Sprintf(" | in_turns gateway_ms=%.2f client_ms=%.2f ratio=%.2f", a, b, a/b)
}

var chatClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: mostStreams}}

func postChat(req turn.Request, stream bool) (*http.Response, error) {
	body, err := json.Marshal(turn.Chat{
		Model: "scripted", Stream: stream, Messages: []turn.ChatMessage{{Role: "user", Content: turn.ChatText(req)}},
	})
	turn.Check(err)
	post, err := http.NewRequestWithContext(bg, http.MethodPost,
		"http://127.0.0.1:"+*door+"/v1/chat/completions", bytes.NewReader(body))
	turn.Check(err)
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("Authorization", "Bearer "+os.Getenv("CHAT_KEY"))
	return chatClient.Do(post)
}

// complete returns the answer to a chat, and the completion's id.
func complete(req turn.Request) (_ turn.Result, id string, _ error) {
	res, err := postChat(req, false)
	if err != nil {
		return turn.Result{}, "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		return turn.Result{}, "", err
	}
	if res.StatusCode != http.StatusOK && bytes.Contains(body, []byte("Content blocked")) { // as LiteLLM words it
		return turn.Result{Blocked: true}, "", nil
	}
	var out struct {
		ID      string
		Choices []turn.Choice
	}
	if json.Unmarshal(body, &out) != nil || len(out.Choices) != 1 {
		return turn.Result{}, "", fmt.Errorf("%s: %s", res.Status, body)
	}
	choice := out.Choices[0]
	return turn.Result{
		Text: turn.SameMasks(choice.Message.Content), Blocked: choice.FinishReason == "content_filter",
	}, out.ID, nil
}

// proxy is a server of chat completions that stores nothing.
func proxy([]string) peer {
	return peer{turn: func(_ int, req turn.Request) (turn.Result, error) {
		res, _, err := complete(req)
		return res, err
	}}
}

// chat is Sluice's door for chat completions. A completion's id names its task, and that its conversation.
func chat(ports []string) peer {
	nc := connect(ports)
	c, err := client.New(nc, orchestrator)
	turn.Check(err)
	history := storedHistory(nc, anonymous)
	var completions sync.Map
	return peer{
		turn: func(_ int, req turn.Request) (turn.Result, error) {
			res, id, err := complete(req)
			completions.Store(req.ID, id)
			return res, err
		},
		history: func(id string) ([]string, error) {
			completion, _ := completions.Load(id)
			task, err := c.Get(bg, anonymous, strings.Split(completion.(string), "-")[1])
			if err != nil {
				return nil, err
			}
			texts, err := history(task.GetContextId())
			if len(texts) > 0 {
				texts[0] = strings.TrimSuffix(texts[0], " "+id)
			}
			return texts, err
		},
	}
}
