package manual_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/modeltest"
)

func TestTheReadmesPutAModelBehindTheGuards(t *testing.T) {
	t.Parallel()
	placeholder := regexp.MustCompile(`<[A-Z_]+_1>`)
	model := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		request := r.Body.Get("messages|@reverse|0.content").String()
		return modeltest.Say("Noted " + placeholder.FindString(request) + ". Ask lee@example.com.")
	})
	r := newReader(t, model.URL)
	r.installPackages(t)
	english, korean := read(t, "README.md")[1].steps, read(t, "README.ko.md")[1].steps
	if len(english) != 2 || len(korean) != 2 {
		t.Fatalf("found %d and %d blocks, want the commands and the program", len(english), len(korean))
	}
	// The first command installs Sluice.
	_, start, _ := strings.Cut(english[0].body, "\n")
	if !strings.HasSuffix(korean[0].body, start) {
		t.Errorf("the Korean commands are %s", korean[0].body)
	}
	r.serve(t, step{body: r.local(t, start)})

	for _, c := range []struct{ program, value, shown string }{
		{english[1].body, "kim@example.com", "<EMAIL_ADDRESS_1>"},
		{korean[1].body, "010-2345-6789", "<PHONE_NUMBER_1>"},
	} {
		r.write(t, step{path: "client.py", body: c.program})
		r.run(t, step{body: ".venv/bin/python client.py", printed: "Noted [REDACTED]. Ask [REDACTED]."})
		requests := model.Requests()
		leaked := slices.ContainsFunc(requests, func(r modeltest.Request) bool {
			return strings.Contains(r.Body.Raw, c.value)
		})
		prompt := requests[len(requests)-1].Body.Get("messages|@reverse|0.content").String()
		if leaked || !strings.Contains(c.program, c.value) || !strings.Contains(prompt, c.shown) {
			t.Errorf("for %s the model read %s", c.value, prompt)
		}
	}
}
