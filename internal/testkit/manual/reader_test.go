package manual_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/testkit/skip"
)

// usualURLs are the addresses in the pages, by the variable under which a server prints its own.
var usualURLs = map[string]string{
	"NATS_URL":           "nats://127.0.0.1:4222",
	"GATEWAY_URL":        "http://127.0.0.1:8080",
	"SLUICE_CONSOLE_URL": "http://127.0.0.1:8090",
	"SHOP_URL":           "http://127.0.0.1:8000",
	"ASSISTANT_URL":      "http://127.0.0.1:9200",
	"MODEL_URL":          "http://127.0.0.1:11434/v1",
}

// A reader is someone with a folder, a few terminals and a browser.
type reader struct {
	// owner is the test with which servers and tabs end.
	owner  *testing.T
	folder string
	// urls has the address that stands in for each of usualURLs.
	urls map[string]string
	// servers are known by their programs, of which Sluice is "up".
	servers map[string]*server
	// watched is the project that Sluice applies whenever it changes, and applied is its digest.
	watched, applied string
	tabs             map[string]tab
	// paymentsSeen counts the shop's lines that the page has pointed to.
	paymentsSeen int
	// rows counts the rows that have been carried out, to name their pictures.
	rows int
}

type server struct {
	cmd *exec.Cmd
	log string
}

func (s *server) printed() string {
	text, _ := os.ReadFile(s.log) // It was created before the start.
	return string(text)
}

func newReader(t *testing.T, modelURL string) *reader {
	if _, err := exec.LookPath("python3"); err != nil {
		skip.Missing(t, err)
	}
	r := &reader{
		owner: t, folder: t.TempDir(), urls: map[string]string{"MODEL_URL": modelURL},
		servers: map[string]*server{}, tabs: map[string]tab{},
	}
	check(t, os.CopyFS(filepath.Join(r.folder, "examples"), os.DirFS(repository+"/examples")))
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// local moves a text's addresses to this test's servers. None may be left for whatever else listens there.
func (r *reader) local(t *testing.T, text string) string {
	var pairs []string
	for name, usual := range usualURLs {
		if r.urls[name] == "" && strings.Contains(text, usual) {
			t.Fatalf("nothing has been started at %s", usual)
		}
		pairs = append(pairs, usual, r.urls[name])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (r *reader) follow(t *testing.T, steps []step) {
	for _, s := range steps {
		switch {
		case s.place != "":
			r.awaitApplied(t)
			r.browse(t, s)
		case s.path != "":
			r.write(t, s)
		case s.kind == "sh server":
			r.serve(t, s)
		case s.kind == "sh", s.kind == "sh fails", s.kind == "sh eventually":
			r.run(t, s)
		case s.kind != "sh setup":
			t.Fatalf("nothing checks this block:\n%s", s.body)
		}
	}
}

func (r *reader) write(t *testing.T, s step) {
	path, text := filepath.Join(r.folder, s.path), r.local(t, s.body)
	if strings.Contains(s.lead, "the end of") {
		before, err := os.ReadFile(path)
		check(t, err)
		text = string(before) + text
	}
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
	r.applied = ""
}

// awaitApplied waits until the running Sluice has the folder as it is now.
func (r *reader) awaitApplied(t *testing.T) {
	if r.applied != "" {
		return
	}
	report, err := r.shell(t.Context(), "sluice check --json "+r.watched).Output()
	if err != nil || len(gjson.GetBytes(report, "warnings").Array()) > 0 {
		t.Fatalf("the project has a mistake: %v\n%s", err, report)
	}
	r.applied = gjson.GetBytes(report, "digest").Str
	await(t, r.servers["up"].printed, "configuration "+r.applied[:12])
}

// shell has none of the caller's variables that could lead a command to another mesh.
func (r *reader) shell(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Dir = r.folder
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.folder, "GORACE=atexit_sleep_ms=0"}
	for name, url := range r.urls {
		cmd.Env = append(cmd.Env, name+"="+url)
	}
	cmd.WaitDelay = time.Second
	return cmd
}

func (r *reader) run(t *testing.T, s step) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	r.applied = ""
	want := `\A` + pattern(r.local(t, s.printed)) + `\s*\z`
	var printed []byte
	var err error
	try := func() string {
		printed, err = r.shell(ctx, r.local(t, s.body)).CombinedOutput()
		return string(printed)
	}
	if s.kind == "sh eventually" {
		await(t, try, want)
	} else {
		try()
	}
	if !regexp.MustCompile(want).Match(printed) || (err != nil) != (s.kind == "sh fails") {
		t.Fatalf("%sended with %v, and printed:\n%s\nThe page says:\n%s", s.body, err, printed, s.printed)
	}
}

var serverCommand = regexp.MustCompile(`(sluice (up)|\S*python3?) (\S+).*\n\z`)

// serve starts a server, after it has stopped an earlier one of the same program as Ctrl-C does.
func (r *reader) serve(t *testing.T, s step) {
	words := serverCommand.FindStringSubmatch(s.body)
	program, flags, ready := filepath.Base(words[3]), " --port 0", `_URL=\S+\n`
	if words[2] == "up" {
		program, r.watched, ready = "up", words[3], `NATS_URL=\S+\n`
		flags = " --nats-listen 127.0.0.1:0 --http 127.0.0.1:0 --console 127.0.0.1:0 --fsync=false"
	}
	if earlier := r.servers[program]; earlier != nil {
		check(t, earlier.cmd.Process.Signal(syscall.SIGINT))
		check(t, earlier.cmd.Wait())
	}
	log, err := os.CreateTemp(r.folder, "*.log")
	check(t, err)
	defer log.Close()
	script := strings.TrimSuffix(s.body, words[0]) + "exec " + strings.TrimSpace(words[0]) + flags
	started := &server{r.shell(r.owner.Context(), script), log.Name()}
	started.cmd.Stdout, started.cmd.Stderr = log, log
	check(t, started.cmd.Start())
	r.owner.Cleanup(func() { _ = started.cmd.Wait() }) // The end of the test has killed it.
	r.servers[program] = started

	await(t, started.printed, ready)
	for _, m := range regexp.MustCompile(`(\w+_URL)=(\S+)`).FindAllStringSubmatch(started.printed(), -1) {
		r.urls[m[1]] = m[2]
	}
	await(t, started.printed, pattern(r.local(t, s.printed)))
}

func await(t *testing.T, look func() string, want string) {
	t.Helper()
	var text string
	found := false
	defer func() {
		if !found {
			t.Logf("there was only:\n%s", text)
		}
	}()
	compiled := regexp.MustCompile(want)
	natstest.Eventually(t, want, func() bool {
		text = look()
		found = compiled.MatchString(text)
		return found
	})
}

// payments returns what the shop has paid so far.
func (r *reader) payments() []string {
	return regexp.MustCompile(`(?m)^Paid .*`).FindAllString(r.servers["shop.py"].printed(), -1)
}
