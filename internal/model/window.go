package model

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/model/provider"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// No server cuts a prompt of fewer tokens than this.
	smallestWindow = 500
	// edgeTokens is how far from a window's size the count of a cut prompt may be.
	edgeTokens = 8
)

// padding is well over edgeTokens to any tokenizer, and says nothing.
var padding = "\n" + strings.Repeat(". -\n", 2*edgeTokens)

// askInFull is Chat for a server that may cut a prompt and not say so. Ollama keeps only the
// end, which drops the instructions, and the one sign is the count of tokens that it reports.
func (c *Client) askInFull(ctx context.Context, req provider.Request) (provider.Reply, error) {
	r, err := c.provider.Chat(ctx, req)
	if err != nil {
		return r, err
	}
	if err := checkCovers(r.Usage, req); err != nil {
		return r, err
	}
	if !c.atEdge(r.Usage.Input) || len(promptOf(req)) <= r.Usage.Input {
		return r, nil
	}
	// A prompt may have that size by chance. If so, a longer one counts for more.
	req.Messages = slices.Clone(req.Messages)
	req.Messages[len(req.Messages)-1].Text += padding
	longer, err := c.provider.Chat(ctx, req)
	if err == nil && longer.Usage.Input <= r.Usage.Input+edgeTokens {
		err = cutTo(r.Usage.Input)
	}
	r.Usage.Input += longer.Usage.Input
	r.Usage.Output += longer.Usage.Output
	return r, err
}

// checkFits refuses a prompt that is sure to be longer than the model's context_tokens.
func (c *Client) checkFits(req provider.Request) error {
	if window := c.model.ContextTokens; window > 0 && leastTokens(req) > window {
		return fault.New(sluicev1.CodeContractViolation, fmt.Errorf("%w of %d tokens", provider.ErrTooLong, window))
	}
	return nil
}

// checkCovers refuses a reply whose server has read fewer tokens than the prompt must have.
func checkCovers(read provider.Usage, req provider.Request) error {
	if read.Input > 0 && leastTokens(req) > max(read.Input, smallestWindow) {
		return cutTo(read.Input)
	}
	return nil
}

func cutTo(tokens int) error {
	return fault.New(sluicev1.CodeContractViolation, fmt.Errorf(
		"%w: its server read only %d tokens; raise the server's context length, and set the model's "+
			"context_tokens to it",
		provider.ErrTooLong, tokens))
}

// atEdge reports whether a count is what a cut prompt has: a whole window or, from newer
// versions of Ollama, half of one. A window that is not stated is taken to be a power of two.
func (c *Client) atEdge(tokens int) bool {
	edges := []int{c.model.ContextTokens, c.model.ContextTokens / 2}
	for size := 1024; size < 2*tokens; size *= 2 {
		edges = append(edges, size)
	}
	for _, edge := range edges {
		if edge > 0 && edge-edgeTokens <= tokens && tokens <= edge+edgeTokens {
			return true
		}
	}
	return false
}

func promptOf(req provider.Request) string {
	var texts []string
	for _, message := range req.Messages {
		texts = append(texts, message.Text)
		for _, call := range message.ToolCalls {
			texts = append(texts, call.Arguments)
		}
	}
	return strings.Join(texts, "\n")
}

// leastTokens returns a count that is safely below any tokenizer's. It counts words, since a
// token seldom spans two, and ignores what tokenizers pack tightly: space, punctuation and a
// character that repeats.
func leastTokens(req provider.Request) int {
	text := promptOf(req)
	words, length := 0, 0
	var last rune
	for _, r := range text {
		switch {
		case !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r):
			length = 0
		case r == last:
		case length == 0 || length >= longestWord(r):
			words++
			length = 1
		default:
			length++
		}
		last = r
	}
	return min(words*2/3, utf8.RuneCountInString(text)/5)
}

// longestWord returns how many characters like r count as one word, in a text without spaces.
func longestWord(r rune) int {
	if r > unicode.MaxASCII && unicode.In(r, unicode.Hangul, unicode.Han, unicode.Hiragana, unicode.Katakana) {
		return 4
	}
	return 12
}
