package blocks

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/model/provider/remote"
)

// A Reply gathers the blocks of an answer, which a stream sends in pieces. The zero value is ready.
type Reply struct {
	blocks  []*growing
	byIndex map[int64]*growing
}

type growing struct {
	Block
	text, signature strings.Builder
}

// Add adds a piece to the block with that index, and returns what a stream passes on of it.
func (r *Reply) Add(index int64, piece Block) provider.Reply {
	if piece.Kind == "" {
		return provider.Reply{}
	}
	b := r.byIndex[index]
	if b == nil || b.Kind != piece.Kind {
		if r.byIndex == nil {
			r.byIndex = map[int64]*growing{}
		}
		b = &growing{Block: Block{Kind: piece.Kind, ID: piece.ID, Name: piece.Name}}
		r.byIndex[index] = b
		r.blocks = append(r.blocks, b)
	}
	b.text.WriteString(piece.Text)
	b.signature.WriteString(piece.Signature)
	b.Data = append(b.Data, piece.Data...)
	if piece.Kind == Text {
		return provider.Reply{Text: piece.Text}
	}
	return provider.Reply{Separated: piece.reasons()}
}

// Text returns all the text so far, without reasoning.
func (r *Reply) Text() string {
	var text strings.Builder
	for _, b := range r.blocks {
		if b.Kind == Text {
			text.WriteString(b.text.String())
		}
	}
	return text.String()
}

// Finish returns the piece that ends the answer to req: all but its text and usage.
func (r *Reply) Finish(req provider.Request, reason string) provider.Reply {
	var calls []provider.ToolCall
	var places []Block
	for _, b := range r.blocks {
		place := Block{Kind: b.Kind}
		switch {
		case b.Kind == Call:
			calls = append(calls, provider.ToolCall{ID: b.ID, Name: b.Name, Arguments: cmp.Or(b.text.String(), "{}")})
		case b.reasons():
			place.Text, place.Signature, place.Data = b.text.String(), b.signature.String(), b.Data
		}
		places = append(places, place)
	}
	end := provider.Reply{
		Finished: true, Unfinished: remote.Unfinished(req, reason, len(calls)),
		Separated: slices.ContainsFunc(places, Block.reasons),
	}
	if end.Unfinished != nil || len(calls) == 0 {
		return end
	}
	end.ToolCalls = calls
	if end.Separated {
		end.Opaque, _ = json.Marshal(places)
	}
	return end
}
