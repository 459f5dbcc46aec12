// Report reads the lines of several runs of run.sh, prints their medians as Markdown
// tables with the flushed rows first, and draws those rows into the SVG file that its argument names.
package main

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/bench/peers/turn"
)

var line = regexp.MustCompile(
	`(?m)^(\S+) fsync=(\w+) .*p50_ms=(\S+) p99_ms=(\S+) .* turns_s=(\S+) n=\d+ cpu_ms=(\S+) ` +
		`.*worker_peak_rss=(\d+) server_peak_rss=(\d+) .*stored_B=(\d+)(?:.* ratio=(\S+))?`,
)

var streamsLine = regexp.MustCompile(`(?m)^(\S+) fsync=(\w+) +\| streams=(\d+) token_p50_ms=(\S+) token_p99_ms=(\S+) ` +
	`.*worker_peak_rss=(\d+)`)

// The figures, in the order of line's groups.
const (
	median = iota
	p99
	rate
	cpu
	workerPeak
	serverPeak
	stored
	ratio
	figures
)

// The same for streamsLine.
const (
	streams = iota
	tokenMedian
	tokenP99
	streamsPeak
)

type row struct {
	name, fsync string
	runs        [figures][]float64
}

func (r *row) of(figure int) float64 {
	slices.Sort(r.runs[figure])
	return r.runs[figure][len(r.runs[figure])/2]
}

// parse returns the rows of the lines that match: the flushed ones first, and then the highest in one figure.
func parse(text string, pattern *regexp.Regexp, by int) (rows []*row) {
	for _, m := range pattern.FindAllStringSubmatch(text, -1) {
		i := slices.IndexFunc(rows, func(r *row) bool { return r.name == m[1] && r.fsync == m[2] })
		if i < 0 {
			i, rows = len(rows), append(rows, &row{name: m[1], fsync: m[2]})
		}
		for figure, group := range m[3:] {
			value, err := strconv.ParseFloat(cmp.Or(group, "0"), 64)
			turn.Check(err)
			rows[i].runs[figure] = append(rows[i].runs[figure], value)
		}
	}
	slices.SortFunc(rows, func(a, b *row) int {
		return cmp.Or(cmp.Compare(b.fsync, a.fsync), cmp.Compare(b.of(by), a.of(by)))
	})
	return rows
}

// isChat reports whether a row runs a chat completion, and not the reference turn.
func isChat(r *row) bool { return r.name == "sluice-chat" || r.name == "litellm" }

func printTurns(rows []*row) {
	if len(rows) == 0 {
		return
	}
	fmt.Println("| Row | fsync | Turns/s | Range of the runs | CPU ms a turn | Median ms | 99th percentile ms | KB " +
		"stored a turn | Peak MiB |\n|---|---|---|---|---|---|---|---|---|")
	for _, r := range rows {
		fmt.Printf("| `%s` | %s | %.0f | %.0f to %.0f | %.2f | %.1f | %.1f | %.0f | %.0f |\n",
			r.name, r.fsync, r.of(rate), slices.Min(r.runs[rate]), slices.Max(r.runs[rate]),
			r.of(cpu), r.of(median), r.of(p99), r.of(stored)/1000, r.of(workerPeak)+r.of(serverPeak))
	}
	fmt.Println()
	for _, r := range rows {
		if r.of(ratio) > 0 {
			fmt.Printf("`%s`, fsync %s: %.2f times the Go client's median.\n\n", r.name, r.fsync, r.of(ratio))
		}
	}
}

func printStreams(rows []*row) {
	if len(rows) == 0 {
		return
	}
	fmt.Println("| Row | fsync | Streams at once | Range of the runs | A token's median ms | 99th percentile ms | " +
		"Peak MiB |\n|---|---|---|---|---|---|---|")
	for _, r := range rows {
		fmt.Printf("| `%s` | %s | %.0f | %.0f to %.0f | %.0f | %.0f | %.0f |\n",
			r.name, r.fsync, r.of(streams), slices.Min(r.runs[streams]), slices.Max(r.runs[streams]),
			r.of(tokenMedian), r.of(tokenP99), r.of(streamsPeak))
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: report CHART.svg < LINES")
	}
	text, err := io.ReadAll(os.Stdin)
	turn.Check(err)
	rows := parse(string(text), line, rate)
	turns := slices.DeleteFunc(slices.Clone(rows), isChat)
	printTurns(turns)
	printTurns(slices.DeleteFunc(rows, func(r *row) bool { return !isChat(r) }))
	printStreams(parse(string(text), streamsLine, streams))
	flushed := slices.DeleteFunc(turns, func(r *row) bool { return r.fsync != "on" })
	turn.Check(os.WriteFile(os.Args[1], []byte(chart(flushed)), 0o600))
}

func chart(rows []*row) string {
	const step, top, width = 26, 44, 240
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="760" height="%d" font-family="sans-serif" `+
		`font-size="13" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
`, top+step*len(rows)+8)
	for _, panel := range []struct {
		x, figure     int
		title, format string
	}{{130, rate, "Flushed turns a second, 32 clients", "%.0f"}, {450, median, "Median ms, one client", "%.1f"}} {
		fmt.Fprintf(&svg, `<text x="%d" y="26" font-weight="bold">%s</text>`+"\n", panel.x, panel.title)
		var most float64
		for _, r := range rows {
			most = max(most, r.of(panel.figure))
		}
		for i, r := range rows {
			y, length, colour := top+step*i, int(width*r.of(panel.figure)/most), "#aab2bb"
			if strings.HasPrefix(r.name, "sluice") {
				colour = "#1f6fb2"
			}
			if panel.figure == rate {
				fmt.Fprintf(&svg, `<text x="120" y="%d" text-anchor="end">%s</text>`, y+14, r.name)
			}
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="18" fill="%s"/><text x="%d" y="%d">`+
				panel.format+"</text>\n",
				panel.x, y, length, colour, panel.x+length+6, y+14, r.of(panel.figure))
		}
	}
	return svg.String() + "</svg>\n"
}
