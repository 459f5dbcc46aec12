package client

import (
	"context"
	"slices"
	"time"
	"unicode/utf8"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// maxWordLength is the longest text that may be a yes or a no.
	maxWordLength    = 64
	addresseeTimeout = 5 * time.Second
)

// Addressee returns the id of the task that a submit answers although it names only a conversation: its
// message is a yes or no word, and one task there waits for the user. For any other submit it returns "".
// [Client.Submit] asks this by itself.
func (c *Client) Addressee(ctx context.Context, submit *sluicev1.Submit) (string, error) {
	parts := submit.GetMessage().GetParts()
	text := sluicev1.Text(parts)
	if submit.GetTaskId() != "" || submit.GetContextId() == "" || utf8.RuneCountInString(text) > maxWordLength ||
		slices.ContainsFunc(parts, func(p *sluicev1.Part) bool { return !p.IsText() }) {
		return "", nil
	}
	var found sluicev1.AddresseeResponse
	err := c.request(ctx, "addressee", &sluicev1.AddresseeRequest{
		User: submit.GetUser(), ContextId: submit.GetContextId(), MessageId: submit.GetMessage().GetMessageId(),
		Text: text,
	}, &found)
	return found.GetTaskId(), err
}

// addresseeIfKnown lets a submit be stored while the mesh cannot be asked. It then decides nothing.
func (c *Client) addresseeIfKnown(ctx context.Context, submit *sluicev1.Submit) string {
	ctx, cancel := context.WithTimeout(ctx, addresseeTimeout)
	defer cancel()
	task, _ := c.Addressee(ctx, submit)
	return task
}
