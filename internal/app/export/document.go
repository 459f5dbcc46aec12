package export

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/printable"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A document is JSON that is written piece by piece, with each value on a line. A name is empty
// for the document itself and for an item of a list. Errors wait for finish.
type document struct {
	w     *bufio.Writer
	depth int
	// empty says that the innermost list or object has nothing yet.
	empty bool
	err   error
}

func newDocument(w io.Writer) *document { return &document{w: bufio.NewWriter(w), empty: true} }

func (d *document) write(text string) { _, _ = d.w.WriteString(text) } // Flush reports a failure.

func (d *document) newLine() { d.write("\n" + strings.Repeat("  ", d.depth)) }

func (d *document) begin(name string) {
	if !d.empty {
		d.write(",")
	}
	if d.depth > 0 {
		d.newLine()
	}
	if name != "" {
		d.write(fmt.Sprintf("%q: ", name))
	}
	d.empty = false
}

func (d *document) open(name string, bracket rune) {
	d.begin(name)
	d.write(string(bracket))
	d.depth++
	d.empty = true
}

func (d *document) close(bracket rune) {
	d.depth--
	if !d.empty {
		d.newLine()
	}
	d.write(string(bracket))
	d.empty = false
}

func (d *document) value(name string, value any) {
	var text []byte
	var err error
	if m, ok := value.(proto.Message); ok {
		text, err = sluicev1.MarshalJSON(m)
	} else {
		text, err = json.Marshal(value)
	}
	d.err = errors.Join(d.err, err)
	d.begin(name)
	d.write(printable.Text(string(text)))
}

func (d *document) finish() error {
	d.write("\n")
	return errors.Join(d.err, d.w.Flush())
}
