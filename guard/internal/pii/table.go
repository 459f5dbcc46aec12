package pii

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/sluice/sluice/guard/internal/names"
	"github.com/sluice/sluice/guard/internal/scan"
)

const (
	longestHeader = 4096
	// longestItem is the longest line of a list, which is a table of one column.
	longestItem = 64
	// mostRowLines is how many lines the quoted cells of one row may take.
	mostRowLines = 16
	// aligned is the delimiter of columns that are padded with spaces.
	aligned = "  "
)

var delimiters = []string{"|", "│", "\t", ",", ";", aligned}

// Tables finds the tables in one text that may grow: Markdown, CSV and its kin, aligned
// columns, and lists under a heading. Only a header with a word that the detectors know
// starts one. The zero value is ready to use.
type Tables struct {
	// OfNames makes the known words those of [NameTypes]. Their tables are kept apart, so that
	// asking for names changes nothing about numbers.
	OfNames bool

	done     int // the start of the first line that has not been read
	searched int // there is no line break between done and this
	header   *header
	previous string // the line before done
	cells    []cell
}

type header struct {
	delimiter string // empty for a list
	labels    []string
	// telling is set for a label that names a type of value, unlike "name" or "order number".
	telling []bool
	// doubtful is set if the line may as well be prose with a comma.
	doubtful bool
	// above is the header of the table in which this one stands, and of which it may be a row.
	above *header
}

type span struct{ start, end int }

type cell struct {
	scan.Field
	end int
}

// Cell returns the cell that holds t.S[i], if there is one. If open is set, the rest of
// the line has to come first.
func (ts *Tables) Cell(t scan.Text, i int) (f scan.Field, ok, open bool) {
	for ts.done <= i {
		end, whole := ts.rowEnd(t)
		if !whole {
			tooLong := ts.header != nil && ts.header.delimiter == "" && end-ts.done > longestItem
			return scan.Field{}, false, ts.header != nil && !tooLong
		}
		// A last line heads nothing.
		if ts.header != nil || end < len(t.S) {
			ts.read(t.S[ts.done:end])
		}
		ts.done, ts.searched = end+1, end+1
	}
	n := sort.Search(len(ts.cells), func(k int) bool { return ts.cells[k].end > i })
	if n == len(ts.cells) || ts.cells[n].Start > i {
		return scan.Field{}, false, false
	}
	return ts.cells[n].Field, true, false
}

// rowEnd returns the end of the next line, or of the next lines if a quoted cell joins them.
func (ts *Tables) rowEnd(t scan.Text) (end int, whole bool) {
	first := lineEnd(t.S, ts.searched)
	ts.searched = first
	end = first
	for range mostRowLines {
		if end == len(t.S) && !t.Final {
			return end, false
		}
		if ts.header == nil || ts.header.delimiter == "" {
			return end, true
		}
		if _, quoted := split(t.S[ts.done:end], ts.header.delimiter); !quoted {
			return end, true
		}
		if end == len(t.S) {
			break
		}
		end = lineEnd(t.S, end+1)
	}
	return first, true
}

func lineEnd(s string, from int) int {
	if n := strings.IndexByte(s[from:], '\n'); n >= 0 {
		return from + n
	}
	return len(s)
}

func (ts *Tables) read(line string) {
	previous := ts.previous
	ts.previous = line
	switch {
	case strings.TrimSpace(line) == "":
		ts.header = nil
	case strings.Contains(line, "--") && strings.Contains(line, "|") && strings.Trim(line, "|-: ") == "":
		// In Markdown the line above this one is a header, whatever came before.
		if h := ts.parseHeader(previous); h != nil {
			ts.header = h
		}
	case !strings.ContainsFunc(line, isLetterOrDigit):
		// A rule, or an empty row.
	case ts.header == nil || !ts.readRow(line):
		ts.header = ts.parseHeader(line)
	default:
		ts.header = ts.header.followedBy(ts.parseHeader(line))
	}
}

// followedBy returns the header after a row that may itself be the header of a new table.
// Both stay in force, since a row such as "Tess,none,call later" looks the same.
func (h *header) followedBy(next *header) *header {
	switch {
	case next == nil || next.delimiter == "" || next.doubtful || slices.Contains(next.labels, ""):
		return h
	case h.doubtful:
		return next
	case next.delimiter != h.delimiter || len(next.labels) != len(h.labels):
		next.above = cmp.Or(h.above, h)
		return next
	}
	for i, label := range next.labels {
		if next.telling[i] && !h.telling[i] {
			h.labels[i], h.telling[i] = label, true
		}
	}
	return h
}

// fits reports whether a line has a cell for each label.
func (h *header) fits(line string) bool {
	spans, _ := split(line, h.delimiter)
	return len(spans) == len(h.labels)
}

// readRow reports whether the line is a row under the header, and notes its cells.
func (ts *Tables) readRow(line string) bool {
	h := ts.header
	if h.delimiter == "" {
		return ts.readItem(line)
	}
	if h.above != nil && !h.fits(line) && h.above.fits(line) {
		h, ts.header = h.above, h.above
	}
	spans, _ := split(line, h.delimiter)
	exact := len(spans) == len(h.labels)
	if !strings.Contains(line, h.delimiter) && !ts.isItem(line) || isJSONLine(line) {
		return false
	}
	for i, s := range spans[:min(len(spans), len(h.labels))] {
		c := cell{scan.Field{Label: h.labels[i], Start: ts.done + s.start}, ts.done + s.end}
		// What may not be a row keeps the words around it, and is never excused by the header.
		if exact && !h.doubtful {
			c.From, c.Stops = c.Start, strings.Trim(h.delimiter[:1], " ")
		} else if !h.telling[i] {
			continue
		}
		ts.cells = append(ts.cells, c)
	}
	return true
}

var (
	item       = lazily(`^[ \t]{0,8}(?:[-*•] |\d{1,4}[.)] )?"?[A-Za-z]{0,2}[\d(+][\dA-Z ().+-]{2,40}"? {0,4}$`)
	nameItem   = lazily(`^[ \t]{0,8}(?:(?:[-*•] |\d{1,4}[.)] ).{2,40}|[\pL'-]{2,20}(?: [\pL'.-]{1,20}){0,2}) {0,4}$`)
	itemMarker = lazily(`[ \t]{0,8}(?:[-*•] |\d{1,4}[.)] )?`)
	jsonLine   = lazily(`[ \t]{0,64}(?:\{|"[^"]{0,64}":)`)
)

func endOfMatch(m *scan.Machine, line string) int {
	end, _, _ := m.At(scan.Text{S: line, Final: true}, 0)
	return end
}

func isJSONLine(line string) bool { return endOfMatch(jsonLine(), line) >= 0 }

func (ts *Tables) isItem(line string) bool {
	if ts.OfNames {
		return endOfMatch(nameItem(), line) >= 0
	}
	return endOfMatch(item(), line) >= 0
}

func (ts *Tables) readItem(line string) bool {
	if len(line) > longestItem || !ts.isItem(line) {
		return false
	}
	start := ts.done + endOfMatch(itemMarker(), line)
	ts.cells = append(ts.cells, cell{scan.Field{Label: ts.header.labels[0], Start: start}, ts.done + len(line)})
	return true
}

// parseHeader returns nil if the line is not a header.
func (ts *Tables) parseHeader(line string) *header {
	// A table may start inside a JSON string.
	for _, opening := range []string{`":"`, `": "`} {
		if i := strings.LastIndex(line, opening); i >= 0 {
			line = line[i+len(opening):]
		}
	}
	if len(line) > longestHeader || isJSONLine(line) {
		return nil
	}
	h := new(header)
	spans := []span{{0, len(line)}}
	if i := slices.IndexFunc(delimiters, func(d string) bool {
		return strings.Contains(strings.TrimSpace(line), d)
	}); i >= 0 {
		h.delimiter = delimiters[i]
		spans, _ = split(line, h.delimiter)
	}
	likeProse := h.delimiter == "" || h.delimiter == aligned ||
		(h.delimiter == "," || h.delimiter == ";") && strings.Count(line, h.delimiter+" ") == len(spans)-1
	h.doubtful = likeProse && (len(spans) < 3 || strings.ContainsAny(line, ".:!?"))
	known := false
	for _, s := range spans {
		label := strings.Trim(line[s.start:s.end], " \t*_`\"'[]:")
		if len(onlyDigits(label)) > 4 || likeProse && len(strings.Fields(label)) > 6 {
			return nil
		}
		telling, harmless := ts.readLabel(label)
		known = known || telling || harmless && !h.doubtful
		h.labels, h.telling = append(h.labels, label), append(h.telling, telling)
	}
	if !known {
		return nil
	}
	return h
}

// readLabel reports whether a label names a type of value, and whether it may excuse one.
func (ts *Tables) readLabel(label string) (telling, harmless bool) {
	if ts.OfNames {
		return names.IsLabel(label), false
	}
	var words lead
	words.readLabel(label)
	spelled := spaced(label)
	telling = words.nearest&^(reference|version) != 0 || endsWith(cvvName(), spelled, 0) ||
		endsWith(pinName(), spelled, 0)
	return telling, words.topics != 0 || endsWith(timeName(), spelled, 0) || endsWith(idName(), spelled, 0)
}

// split returns the cells of a line, and whether it ends inside a quoted one.
func split(line, delimiter string) (spans []span, quoted bool) {
	bordered := delimiter == "|" || delimiter == "│"
	start := 0
	for i := 0; i < len(line); i++ {
		switch {
		case line[i] == '\\' && bordered:
			i++
		case line[i] == '"' && quoted && strings.HasPrefix(line[i+1:], `"`):
			i++
		case line[i] == '"' && !bordered:
			quoted = !quoted && (i == start || i == start+1 && line[start] == ' ')
		case !quoted && line[i] == delimiter[0] && strings.HasPrefix(line[i:], delimiter):
			spans = append(spans, span{start, i})
			start = i + len(delimiter)
			i = start - 1
		}
	}
	spans = append(spans, span{start, len(line)})
	blank := func(s span) bool { return strings.TrimSpace(line[s.start:s.end]) == "" }
	if delimiter == aligned {
		spans = slices.DeleteFunc(spans, blank)
	}
	if bordered && len(spans) > 1 && blank(spans[0]) {
		spans = spans[1:]
	}
	if bordered && len(spans) > 1 && blank(spans[len(spans)-1]) {
		spans = spans[:len(spans)-1]
	}
	for i, s := range spans {
		spans[i].start = s.end - len(strings.TrimLeft(line[s.start:s.end], " "))
	}
	return spans, quoted
}
