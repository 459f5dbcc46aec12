package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/bench/peers/turn"
)

const (
	mostStreams = 4096
	// limitMS bounds the 99th percentile of the time from when a token is due at the child to its arrival.
	limitMS = 150
	// A trial's streams are asked for within startSpread, and each has as long again to reach the child.
	// They last four seconds, so all of them run at once for two or more.
	startSpread = time.Second
)

// A trial is a number of streams at once. Its latencies are those of their tokens.
type trial struct {
	phase
	streams, chunks int
	// late counts the streams that waited too long to begin.
	late int
}

func (t trial) holds() bool { return t.late == 0 && t.quantile(.99) < limitMS }

// readStream checks one streamed answer, and returns when each of its tokens was whole at the client.
func readStream(id string) (arrived []time.Time, chunks int) {
	res, err := postChat(turn.Request{ID: id, Text: turn.Spec.Request}, true)
	turn.Check(err)
	_, tokens := turn.Tokens()
	var text strings.Builder
	reached, done := 0, false
	for lines := bufio.NewScanner(res.Body); lines.Scan(); {
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		done = done || string(data) == "[DONE]"
		if !isData || done {
			continue
		}
		var chunk turn.Completion
		if json.Unmarshal(data, &chunk) != nil || len(chunk.Choices) != 1 {
			log.Fatalf("not a chunk: %s", data)
		}
		chunks++
		text.WriteString(chunk.Choices[0].Delta.Content)
		for len(arrived) < len(tokens) && reached+len(tokens[len(arrived)]) <= text.Len() {
			reached += len(tokens[len(arrived)])
			arrived = append(arrived, time.Now())
		}
	}
	turn.Check(res.Body.Close())
	if !done || text.String() != strings.Join(tokens, "") {
		log.Fatalf("not the masked stream: %s: %q", res.Status, text.String())
	}
	return arrived, chunks
}

func try(streams int) trial {
	type stream struct {
		id      string
		asked   time.Time
		arrived []time.Time
		chunks  int
	}
	all := make([]stream, streams)
	var wg sync.WaitGroup
	before, start := readCPU(), time.Now()
	for i := range all {
		wg.Go(func() {
			time.Sleep(startSpread * time.Duration(i) / time.Duration(streams))
			s := &all[i]
			s.id, s.asked = rand.Text(), time.Now()
			s.arrived, s.chunks = readStream(s.id)
		})
	}
	wg.Wait()
	t := trial{streams: streams, phase: phase{seconds: time.Since(start).Seconds(), used: readCPU().since(before)}}
	for _, s := range all {
		var began time.Time
		turn.Check(turn.Call(bg, "http://"+os.Getenv("STUB_ADDR")+"/began/"+s.id, nil, &began))
		if began.Sub(s.asked) > startSpread {
			t.late++
		}
		t.chunks += s.chunks
		for i, at := range s.arrived {
			t.ms = append(t.ms, (at.Sub(began)-time.Duration(i)*turn.TokenTime).Seconds()*1000)
		}
	}
	slices.Sort(t.ms)
	log.Printf("%v late=%d", t, t.late)
	return t
}

// String gives the CPU for a token.
func (t trial) String() string {
	return fmt.Sprintf("streams=%d token_p50_ms=%.0f token_p99_ms=%.0f chunks_per_stream=%d %s",
		t.streams, t.quantile(.5), t.quantile(.99), t.chunks/t.streams, t.cost())
}

// searchStreams doubles and then halves its way to the most streams that hold, to within an eighth.
func searchStreams() {
	var best trial
	for failed, n := mostStreams, *firstStreams; failed-best.streams > max(1, best.streams/8); {
		if t := try(n); t.holds() {
			best = t
		} else {
			failed = n
		}
		n = min(2*n, (best.streams+failed)/2)
	}
	if best.streams == 0 {
		log.Fatal("not even one stream is within the limit")
	}
	peak := sum(procs(), *workers, memory("status", "VmHWM"))
	fmt.Printf("%-26s | %v | MiB worker_peak_rss=%.0f\n", *name, best, peak)
}
