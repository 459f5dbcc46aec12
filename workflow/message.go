package workflow

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/project/replay"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Message is what a user, a child or a workflow says at one time.
type Message struct {
	Text  string
	Data  []Data
	Files []File
	// Metadata is a JSON object, or nil. That of an answer or a question is not delivered.
	Metadata json.RawMessage
}

// Data is one data part.
type Data struct {
	// Schema names the kind of data, for rules and contracts. It may be empty.
	Schema string
	// Value is anything that encoding/json writes, but nil. In data that was received it
	// is a [json.RawMessage].
	Value any
}

// File is one file part. Copy it into another message to pass it on, whatever its size.
type File struct {
	Name, MediaType string
	// URL is set for a file by reference, which Sluice never fetches.
	URL string
	// Content is nil for a file that the mesh has stored; [ReadFile] reads either kind.
	Content []byte

	stored *sluicev1.Blob
}

// Text returns a message that is only text.
func Text(text string) Message { return Message{Text: text} }

// Decode reads the data parts of a schema into v, in order, so that a later part's fields
// replace an earlier one's. If there is no such part, it leaves v as it is.
func (m Message) Decode(schema string, v any) error {
	for _, d := range m.Data {
		if d.Schema != schema {
			continue
		}
		data, err := encode(d.Value)
		if err == nil {
			err = json.Unmarshal(data, v)
		}
		if err != nil {
			return fmt.Errorf("decoding %s: %w", schema, err)
		}
	}
	return nil
}

// ReadFile returns a file's bytes. It fails for a file by reference, and for one from an
// earlier turn that is no longer kept.
func ReadFile(ctx context.Context, f File) ([]byte, error) {
	switch {
	case f.Content != nil:
		return f.Content, nil
	case f.stored != nil:
		return replay.From(ctx).File(f.stored)
	}
	return nil, errors.New("the file has no bytes here")
}

// FromProto returns a copy of a message of the wire contract, with each text part on its own line.
func FromProto(m *sluicev1.Message) Message {
	message := Message{Text: meshv1.Lines(m.GetParts()), Metadata: slices.Clone(m.GetMetadata())}
	for _, p := range m.GetParts() {
		if p.IsData() {
			message.Data = append(message.Data, Data{p.Schema(), json.RawMessage(slices.Clone(p.GetData()))})
		} else if !p.IsText() {
			message.Files = append(message.Files, File{
				p.GetFilename(), p.GetMediaType(), p.GetUrl(), slices.Clone(p.GetRaw()), proto.CloneOf(p.GetBlob()),
			})
		}
	}
	return message
}

// Proto returns a copy of the message in the wire contract's form: text, then data, then
// files, less those that are only a name. It fails for what JSON or UTF-8 cannot hold.
func (m Message) Proto() (*sluicev1.Message, error) {
	message, texts := &sluicev1.Message{Metadata: slices.Clone(m.Metadata)}, []string{m.Text, string(m.Metadata)}
	if len(m.Metadata) > 0 && (!json.Valid(m.Metadata) || !gjson.ParseBytes(m.Metadata).IsObject()) {
		return nil, errors.New("a message's metadata must be a JSON object")
	}
	if m.Text != "" {
		message.Parts = append(message.Parts, sluicev1.TextPart(m.Text))
	}
	for _, d := range m.Data {
		data, err := encode(d.Value)
		if err != nil {
			return nil, err
		}
		if string(data) == "null" {
			return nil, errors.New("a data part needs a value")
		}
		part := sluicev1.DataPart(data)
		if d.Schema != "" && part.Schema() != d.Schema {
			part.Metadata, _ = sjson.SetBytes(nil, "schema", d.Schema) // Only a bad path fails.
		}
		message.Parts = append(message.Parts, part)
	}
	for _, f := range m.Files {
		part := sluicev1.FilePart(f.Name, f.MediaType, slices.Clone(f.Content))
		switch {
		case f.Content != nil:
		case f.URL != "":
			part.Content = &sluicev1.Part_Url{Url: f.URL}
		case f.stored != nil:
			part.Content = &sluicev1.Part_Blob{Blob: proto.CloneOf(f.stored)}
		default:
			continue
		}
		message.Parts, texts = append(message.Parts, part), append(texts, f.Name, f.MediaType, f.URL)
	}
	if !utf8.ValidString(strings.Join(texts, " ")) {
		return nil, errNotUTF8
	}
	return message, nil
}

var errNotUTF8 = errors.New("text must be valid UTF-8")

func encode(value any) ([]byte, error) {
	text, err := plainjson.Marshal(value)
	if !utf8.Valid(text) {
		return nil, errNotUTF8
	}
	return text, err
}

func decode[T any](data []byte) (value T, err error) {
	if data != nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// tree returns a copy of the data as maps, slices and scalars, or nil if JSON cannot hold it.
func (d Data) tree() (tree any) {
	data, _ := encode(d.Value)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&tree) // It is valid or empty.
	return tree
}
