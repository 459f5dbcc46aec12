package cli_test

import (
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sluice/sluice/internal/testkit/modeltest"
)

// model serves a model at MODEL_URL. To "TOOL ORDER" it calls that tool, and then repeats the result.
func (w *world) serveModel(ts *testscript.TestScript, _ bool, _ []string) {
	server := modeltest.Func(w.t, func(r modeltest.Request) modeltest.Reply {
		if result := r.Body.Get(`messages.#(role=="tool").content`); result.Exists() {
			return modeltest.Say(strings.Split(result.Str, "\n")[1])
		}
		tool, order, _ := strings.Cut(r.User, " ")
		return modeltest.Calls(modeltest.Call{ID: "a", Name: tool, Arguments: fmt.Sprintf(`{"order":%q}`, order)})
	})
	ts.Setenv("MODEL_URL", server.URL)
}
