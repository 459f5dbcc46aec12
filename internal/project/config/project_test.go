package config_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/rules"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func load(t *testing.T, files fstest.MapFS) *config.Project {
	t.Helper()
	p, err := config.LoadFS(files)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestDefaults(t *testing.T) {
	p := load(t, fstest.MapFS{"orchestrator.toml": {Data: []byte("[orchestrator]\nid = 'desk'")}})
	if want := (config.Orchestrator{
		ID: "desk", Name: "desk", StateBackend: "jetstream", OnBusy: "enqueue", TurnTimeout: 10 * time.Minute,
	}); p.Orchestrator != want {
		t.Errorf("got %+v, want %+v", p.Orchestrator, want)
	}
	if want := (config.Limits{
		MaxStateBytes: 524288, MaxMessages: 50, MaxRequestBytes: 16 << 20, WorkflowTimeout: 30 * time.Second,
		QuestionTimeout: 720 * time.Hour,
	}); p.Limits != want {
		t.Errorf("got %+v, want %+v", p.Limits, want)
	}
	const h = time.Hour
	if want := (config.Retention{
		JournalKeep: h, Events: 24 * h, Tasks: 720 * h, Conversations: 2160 * h, Audit: 8760 * h, Usage: 8760 * h,
	}); p.Retention != want {
		t.Errorf("got %+v, want %+v", p.Retention, want)
	}
	if p.Guardrails != (config.Guardrails{}) || p.ReadsHistory() || p.Evaluates() || p.Finalizes(nil) {
		t.Errorf("an empty project has work to do: %+v", p)
	}
}

func TestNumbersAreReadAsTheyAreMeant(t *testing.T) {
	p := load(t, fstest.MapFS{"orchestrator.toml": {Data: []byte(`orchestrator = { id = "desk", ` +
		`evaluator_timeout_seconds = 120.0 }
agents.grader = { target = "123456", safety = "read_only" }
evaluators = [{ id = "e", agent = "grader" }]`)}})
	if target, err := p.Agents["grader"].Resolve(); err != nil || target != (config.Target{RegistryID: "123456"}) {
		t.Errorf("got %+v, %v", target, err)
	}
	if timeout := p.Evaluators[0].Timeout; timeout != 2*time.Minute {
		t.Errorf("got %v", timeout)
	}
}

func TestMemoryLimits(t *testing.T) {
	const project = `orchestrator.id = "desk"
models.m = { base_url = "http://127.0.0.1:1", model = "m" }
work_memory = { enabled = true, max_items = 7, max_bytes = 700 }
user_memory = { mode = "explicit", max_items = 9 }
agentic.plain = { model = "m", prompt = "p" }
[agentic.set]
model = "m"
prompt = "p"
work_memory_context = "latest"
work_memory_context_max_items = 100
work_memory_context_max_bytes = 12`
	files := func(text string) fstest.MapFS {
		return fstest.MapFS{"orchestrator.toml": {Data: []byte(text)}, "prompts/p.md": {Data: []byte("Help.")}}
	}
	p := load(t, files(project))
	if *p.Memory.Work != (config.WorkMemory{MaxItems: 7, MaxBytes: 700}) || p.Memory.User.MaxItems != 9 {
		t.Errorf("got %+v and %+v", p.Memory.Work, p.Memory.User)
	}
	for name, want := range map[string]config.WorkContext{
		"plain": {Mode: "none", MaxItems: 10, MaxBytes: 16384}, "set": {Mode: "latest", MaxItems: 100, MaxBytes: 12},
	} {
		if got := p.Programs[name].WorkContext; got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
	_, err := config.LoadFS(files(strings.NewReplacer("= 100", "= 101", "= 12", "= 11").Replace(project)))
	problems, _ := errors.AsType[config.Problems](err)
	if len(problems) != 2 || problems[0].Line != 10 || problems[1].Line != 11 {
		t.Errorf("just out of range: %v", err)
	}
}

func TestAFullProject(t *testing.T) {
	p := load(t, folder(t, "testdata/full.txtar"))
	main := p.Programs["main"]
	if p.Orchestrator.DefaultProgram != "main" || !p.ReadsHistory() || main.Prompt != "친절하게\n답하세요." ||
		main.MaxSteps != 4 || main.MaxToolCalls != 3 || main.StructuredOutputRetries != 1 || main.ContextTurns != 10 ||
		main.Tools[0].Input != "context" {
		t.Errorf("the only program is %+v", main)
	}
	rail, model := p.Guardrails.Input, p.Models["m"]
	judge := rail.Judge
	if rail.PIIAction != "mask" || *judge.Temperature != 0 || judge.MaxTokens != 100 || len(judge.ProviderExtra) != 2 {
		t.Errorf("the guardrail is %+v with the judge %+v", rail, judge)
	}
	if model.Temperature != nil || len(model.ProviderExtra) != 1 {
		t.Errorf("the judge's settings changed the model: %+v", model)
	}
	if len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0].Message, `"help" states no safety`) {
		t.Errorf("warnings: %v", p.Warnings)
	}
}

func TestFilesLoadTheSameHoweverTheyWereSaved(t *testing.T) {
	clean := load(t, folder(t, "testdata/full.txtar"))
	for name, save := range map[string]func(string) string{
		"byte-order mark":  func(s string) string { return "\uFEFF" + s },
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"no final newline": strings.TrimSpace,
		"decomposed":       norm.NFD.String,
		"UTF-16": func(s string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return encoded
		},
	} {
		files := fstest.MapFS{"okf/._routing_rule__x.md": {Data: []byte("\x00\xff")}}
		for path, file := range folder(t, "testdata/full.txtar") {
			files[norm.NFD.String(path)] = &fstest.MapFile{Data: []byte(save(string(file.Data)))}
		}
		p := load(t, files)
		if p.Digest != clean.Digest {
			t.Errorf("%s: the bundle is\n%s\nnot\n%s", name, p.Bundle(), clean.Bundle())
		}
		for _, typed := range []norm.Form{norm.NFC, norm.NFD} {
			match := p.Rules.Route(rules.Input{Contracts: p.Contracts,
				Request: &sluicev1.Message{Parts: []*sluicev1.Part{
					sluicev1.TextPart(typed.String("환불해 주세요")),
					sluicev1.DataPart(typed.Bytes([]byte(`{"schema": "주문.v1", "주문": {"상태": "배송됨"}}`))),
				}}})
			if match == nil || match.Rule.ID != "환불" || sluicev1.Text(match.Input.GetParts()) != "환불을\n접수하세요\n" {
				t.Errorf("%s: the route is %+v", name, match)
			}
		}
	}
}

func TestABundleStandsAlone(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "other.v1.toml"), []byte("[facts]\na = 'a'"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CONTRACT_ROOT", root)
	t.Setenv("REFUND_URL", "https://kim:s3cret@refunds.example")
	t.Setenv("REFUND_TOKEN", "s3cret")
	files := folder(t, "testdata/full.txtar")
	files[".env"], files["tests/a.toml"] = &fstest.MapFile{Data: []byte("s3cret")},
		&fstest.MapFile{Data: []byte("s3cret")}
	p := load(t, files)
	if bytes.Contains(p.Bundle(), []byte("s3cret")) {
		t.Errorf("the bundle holds a secret: %s", p.Bundle())
	}

	t.Setenv("CONTRACT_ROOT", "")
	t.Setenv("REFUND_URL", "")
	opened, err := config.Open(p.Bundle())
	if err != nil || opened.Digest != p.Digest {
		t.Fatalf("Open gives %v, %v", opened, err)
	}
	if opened.Contracts.Get("other.v1") == nil || opened.Contracts.Get("주문.v1") != nil {
		t.Error("CONTRACT_ROOT did not replace the folder")
	}
	for _, bad := range []string{"", "{", `{"version": 2, "files": {}}`, `{"version": 1}`} {
		if _, err := config.Open([]byte(bad)); err == nil {
			t.Errorf("Open accepts %q", bad)
		}
	}
}

func TestResolve(t *testing.T) {
	t.Setenv("SET", "https://a.example")
	t.Setenv("EMPTY", "")
	for target, want := range map[string]config.Target{
		"9102":                   {URL: "http://127.0.0.1:9102"},
		"registry:9102":          {RegistryID: "9102"},
		"help-desk.v2":           {RegistryID: "help-desk.v2"},
		"${SET}/a2a":             {URL: "https://a.example/a2a"},
		"${SET:-9102}":           {URL: "https://a.example"},
		"${EMPTY:-registry:x}":   {RegistryID: "x"},
		"${SET}${EMPTY:-}/$path": {URL: "https://a.example/$path"},
	} {
		if got, err := (&config.Agent{Target: target}).Resolve(); err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", target, got, err, want)
		}
	}
	if _, err := (&config.Agent{Target: "${EMPTY}/a2a"}).Resolve(); err == nil ||
		!strings.Contains(err.Error(), "EMPTY is not set") {
		t.Errorf("an unset variable gives %v", err)
	}
}

func TestDeriveKeepsValuesButNotErrors(t *testing.T) {
	p, builds := new(config.Project), 0
	build := func() (int, error) {
		builds++
		if builds == 1 {
			return 0, errors.New("not yet")
		}
		return builds, nil
	}
	if _, err := config.Derive(p, "a", build); err == nil {
		t.Error("the error is lost")
	}
	for _, tt := range []struct {
		key  string
		want int
	}{{"a", 2}, {"a", 2}, {"b", 3}} {
		if got, err := config.Derive(p, tt.key, build); got != tt.want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", tt.key, got, err, tt.want)
		}
	}
}
