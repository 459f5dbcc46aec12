package completionsdoor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
	"github.com/sluice/sluice/services/gateway/internal/dialog"
)

// A completion is one response in the making. It implements dialog.Reader.
type completion struct {
	call    *core.Call
	id      string
	created int64
	// tentative says that the client wants text that may yet be withdrawn.
	tentative bool
	// events is nil unless a stream has begun. Without one, the answer is gathered in text.
	events *core.Events
	text   strings.Builder
	// begun says that the answer has some text, and withdrawn that the stream ends with text that is no part of it.
	begun, withdrawn bool
}

func (d *Door) complete(w http.ResponseWriter, r *http.Request, call *core.Call, body []byte) {
	var req request
	var chat dialog.Chat
	refusal := dialog.Decode(r, body, &req)
	if refusal == nil {
		chat, refusal = req.chat(r.Header)
	}
	call.HeedLanguage(chat.Metadata)
	if refusal != nil {
		call.Refuse(refusal)
		return
	}
	req.Messages = nil // The request may wait for minutes.
	c := &completion{call: call, created: time.Now().Unix(), tentative: dialog.WantsTentative(r)}
	var end dialog.End
	err := call.WhileTokenHolds(r.Context(), func(ctx context.Context) error {
		run := func() (err error) {
			end, err = c.run(ctx, chat, req)
			return err
		}
		if req.Stream {
			return call.Streaming(run)
		}
		return run()
	})
	failure := end.Failure
	if err != nil {
		refusal, _ = errors.AsType[*core.Refusal](err)
		if errors.Is(err, core.ErrTokenEnded) && c.events == nil {
			refusal = core.Refuse(http.StatusUnauthorized, "gateway.token_ended")
		}
		if refusal != nil {
			call.Refuse(refusal)
			return
		}
		failure = dialog.FailureOf(r.Context(), call, d.log, err)
	}
	switch {
	case c.events != nil && failure != nil:
		// A stream that only closed would look like success.
		c.events.Close(core.Data(errorObject(statusOf(failure), failure)))
	case c.events != nil:
		c.events.Close("data: [DONE]")
	case failure != nil:
		writeFailure(w, failure)
	default:
		writeJSON(w, http.StatusOK, c.whole(end))
	}
}

// run sends the chat's message, and gathers or streams all of the response but its last line.
func (c *completion) run(ctx context.Context, chat dialog.Chat, req request) (dialog.End, error) {
	turn, err := dialog.Send(ctx, c.call, chat)
	if err != nil {
		return dialog.End{}, err
	}
	defer turn.Close()
	turn.Tentative = c.tentative
	// LangChain takes two messages with the same id for one, and a task may give several.
	c.id = "chatcmpl-" + turn.TaskID + "-" + rand.Text()[:8]
	if req.Stream {
		// LangChain gives up on a stream that has only comments.
		c.events = c.call.OpenEvents(core.Data(c.chunk(object{"content": ""}, nil)))
		if err := c.events.Send(ctx, c.chunk(object{"role": "assistant", "content": ""}, nil)); err != nil {
			return dialog.End{}, err
		}
	}
	end, err := turn.Read(ctx, c)
	if err != nil || end.Failure != nil {
		return end, err
	}
	if err := c.finish(ctx, end); err != nil || c.events == nil {
		return end, err
	}
	err = c.events.Send(ctx, c.chunk(object{}, finishReason(end)))
	if err == nil && req.StreamOptions.IncludeUsage {
		last := c.head("chat.completion.chunk")
		last["usage"] = usageOf(end)
		err = c.events.Send(ctx, last)
	}
	return end, err
}

// finish adds what follows the answer's text.
func (c *completion) finish(ctx context.Context, end dialog.End) error {
	if end.Blocked && c.events == nil {
		c.text.Reset()
		c.begun = false
	}
	hasWords := c.begun || end.Mark.Kind == dialog.Question && end.Words != ""
	var rest []string
	for _, part := range end.Extras {
		if part.IsFile() {
			rest = append(rest, link(part))
		} else if !hasWords {
			rest = append(rest, string(part.GetData()))
		}
	}
	rest = append(rest, end.Words)
	if end.Mark.Kind != "" {
		rest = append(rest, end.Mark.Line())
	}
	text := dialog.Paragraphs(rest...)
	if c.begun && text != "" {
		text = "\n\n" + text
	}
	return c.Text(ctx, text, false)
}

// Text implements dialog.Reader. What a stream has sent cannot be taken back, so a new answer follows it.
func (c *completion) Text(ctx context.Context, text string, anew bool) error {
	if anew && c.begun {
		c.text.Reset()
		c.begun, c.withdrawn = false, c.events != nil
	}
	if text == "" {
		return nil
	}
	if c.withdrawn {
		text = "\n\n" + text
	}
	c.begun, c.withdrawn = true, false
	if c.events == nil {
		c.text.WriteString(text)
		return nil
	}
	return c.events.Send(ctx, c.chunk(object{"content": text}, nil))
}

// Emission implements dialog.Reader. The API has no place for one.
func (*completion) Emission(context.Context, []*sluicev1.Part) error { return nil }

type object = map[string]any

func (c *completion) head(kind string, choices ...object) object {
	return object{
		"id": c.id, "object": kind, "created": c.created, "model": c.call.Project.Orchestrator.ID,
		"choices": append([]object{}, choices...),
	}
}

func (c *completion) chunk(delta object, finish any) object {
	return c.head("chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": finish})
}

func (c *completion) whole(end dialog.End) object {
	whole := c.head("chat.completion", object{
		"index": 0, "finish_reason": finishReason(end), "logprobs": nil,
		"message": object{"role": "assistant", "content": c.text.String(), "refusal": nil},
	})
	whole["usage"] = usageOf(end)
	return whole
}

func finishReason(end dialog.End) string {
	if end.Blocked {
		return "content_filter"
	}
	return "stop"
}

func usageOf(end dialog.End) object {
	in, out := end.Usage.GetInputTokens(), end.Usage.GetOutputTokens()
	return object{"prompt_tokens": in, "completion_tokens": out, "total_tokens": in + out}
}

var (
	labelEscapes  = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "<", `\<`, "\n", " ", "\r", " ")
	targetEscapes = strings.NewReplacer(
		" ", "%20", "(", "%28", ")", "%29", "<", "%3C", ">", "%3E", `\`, "%5C", "\n", "%0A", "\r", "%0D",
	)
)

// link writes a file in Markdown. Only an image that has its bytes is shown, since a page would fetch any other.
func link(file *sluicev1.Part) string {
	label := labelEscapes.Replace(cmp.Or(file.GetFilename(), file.GetUrl(), file.GetMediaType()))
	text := "[" + label + "](" + targetEscapes.Replace(dialog.URLOf(file)) + ")"
	if file.GetUrl() == "" && strings.HasPrefix(file.GetMediaType(), "image/") {
		return "!" + text
	}
	return text
}
