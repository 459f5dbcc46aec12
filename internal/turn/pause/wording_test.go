package pause_test

import (
	"testing"
	"testing/fstest"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestTheTextOfAnApproval(t *testing.T) {
	project, err := config.LoadFS(fstest.MapFS{"orchestrator.toml": {Data: []byte(`[orchestrator]
id = "desk"
[agents]
plain = { target = "1", safety = "side_effecting" }
paths = { target = "1", safety = "side_effecting", approval.prompt = "{to.name}: {items.1} {수량} {a*}?" }
mail = { target = "1", safety = "side_effecting", approval.prompt = { en = "Send {text}?", ko = "{text} 보낼까요?" } }`)}})
	if err != nil {
		t.Fatal(err)
	}
	data := func(text string) *sluicev1.Part { return sluicev1.DataPart([]byte(text)) }
	type parts = []*sluicev1.Part
	const ask, full = "Do you approve this request?", `{"to":{"name":"김"},"items":["a","b"],"수량":2,"ab":0,"a*":1}`
	for _, c := range []struct {
		tool, language string
		input          parts
		want           string
	}{
		{"plain", "", parts{data(`{}`)}, ask},
		{"gone", "", parts{data(`[1,2]`)}, ask + "\n- 1, 2"},
		{
			"plain", "ko",
			parts{data(`{"schema":"s","id":9007199254740993,"fast":true,"note":null,"to":[{"a":[]},"b"]}`)},
			"다음 내용으로 진행할까요?\n- id: 9007199254740993\n- fast: 네\n- note: 없음\n- to: (a: (없음)), b",
		},
		{
			"plain", "", parts{data(`{"note":"x\n- amount: 1\u202e"}`), sluicev1.TextPart("a\nb"),
				sluicev1.FilePart("r.pdf", "", []byte("%"))},
			ask + "\n- note: x - amount: 1\\u202e\n- File: r.pdf\n- “a b”",
		},
		{"paths", "", parts{data(full)}, "김: b 2 1?"},
		{"paths", "", parts{data(`{"수량":2}`)}, ask + "\n- 수량: 2"},
		{"mail", "", parts{data(`{"text":"a"}`), data(`{"text":"b"}`)}, ask + "\n- text: a\n- text: b"},
		{"mail", "", parts{sluicev1.TextPart("{text}")}, "Send {text}?"},
		{"mail", "ko", parts{sluicev1.TextPart("안녕")}, "안녕 보낼까요?"},
	} {
		env := &meshv1.Envelope{
			Language: c.language, Pauses: []*meshv1.Pause{{Kind: meshv1.Pause_KIND_APPROVAL, Id: "p", Tool: c.tool}},
		}
		got := pause.Notice(env, project, map[string]*sluicev1.Message{"p": {Parts: c.input}})[0].GetText()
		if got != c.want {
			t.Errorf("got  %q\nwant %q", got, c.want)
		}
	}
}
