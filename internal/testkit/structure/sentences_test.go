package structure_test

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/base/say"
)

// eachNode calls visit for each piece of syntax in the packages that can speak to a user.
func eachNode(t *testing.T, visit func(p pkg, at token.Position, node ast.Node, info *types.Info) (descend bool)) {
	t.Helper()
	files := token.NewFileSet()
	own, imports := packages(t, files)
	for _, p := range own {
		if layer, _ := layerOf(p.ImportPath); layer > layers["services"] {
			continue
		}
		parsed, info := p.parse(t, files, p.GoFiles), &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
		// Without the generated files, their names are unknown.
		check := types.Config{Importer: imports, Error: func(error) {}}
		_, _ = check.Check(module+p.ImportPath, files, parsed, info)
		for _, file := range parsed {
			ast.Inspect(file, func(node ast.Node) bool {
				return node != nil && visit(p, files.Position(node.Pos()), node, info)
			})
		}
	}
}

// text returns the value of a constant string, and whether it is the key of a sentence.
func text(node ast.Node, info *types.Info) (value string, isKey bool) {
	expression, _ := node.(ast.Expr)
	typed := info.Types[expression]
	if typed.Value == nil || typed.Value.Kind() != constant.String {
		return "", false
	}
	return constant.StringVal(typed.Value), typed.Type.String() == module+"internal/base/say.Key"
}

func TestEachSentenceThatIsSaidIsInEveryLanguageWithItsValues(t *testing.T) {
	t.Parallel()
	english, said := say.BuiltIn("en"), map[string]bool{}
	eachNode(t, func(_ pkg, at token.Position, node ast.Node, info *types.Info) bool {
		if key, isKey := text(node, info); isKey {
			said[key] = true
			for _, tag := range say.BuiltInTags {
				named := func(k say.Key) bool { return strings.HasPrefix(string(k)+".", key+".") }
				if !slices.ContainsFunc(say.BuiltIn(tag).Keys(), named) {
					t.Errorf("%s: internal/base/say/%s.toml has no key %q", at, tag, key)
				}
			}
		}
		call, isCall := node.(*ast.CallExpr)
		for i := 0; isCall && i < len(call.Args); i++ {
			key, isKey := text(call.Args[i], info)
			if !isKey {
				continue
			}
			var given []string
			for pair := range slices.Chunk(call.Args[i+1:], 2) {
				name, _ := text(pair[0], info)
				given = append(given, name)
			}
			if want := english[say.Key(key)].Names(); !slices.Equal(given, want) || len(call.Args[i+1:])%2 != 0 {
				t.Errorf("%s: %s takes a name and a value for each of %q, in that order", at, key, want)
			}
		}
		return true
	})
	for _, key := range english.Keys() {
		if table, _, _ := strings.Cut(string(key), "."); !said[string(key)] && !said[table] {
			t.Errorf("nothing says %s", key)
		}
	}
}

var sentence = regexp.MustCompile(`^\s*[A-Z%][^\n]* [^\n]*[.?]\s*$|^ [a-z]+ [^\n]*[.?]$|\p{Hangul}.*[.?]$`)

// notForUsers has the files and folders whose sentences are for staff, a model or a programmer.
var notForUsers = []string{
	"services/hitl/staff", "services/hitl/desk", "services/router", "services/finalizer", "services/memory",
	"guard/internal", "client", "workflow", "internal/api", "internal/base", "internal/child", "internal/model",
	"internal/project", "internal/store", "internal/turn/recall", "services/hitl/approval.go",
	"services/hitl/policy.go",
	"services/caller/reviewer.go", "internal/turn/approval/brief.go", "guard/judge.go",
}

// A sentence counts wherever it stands, but under notForUsers only where it is made a text part or a failure.
func TestNoSentenceForAUserIsWrittenInTheCode(t *testing.T) {
	t.Parallel()
	skipped := 0
	var outlet token.Pos // where the last text part or failure ends
	eachNode(t, func(p pkg, at token.Position, node ast.Node, info *types.Info) bool {
		name := ""
		switch node := node.(type) {
		case *ast.File:
			outlet = token.NoPos
		case *ast.CallExpr:
			name = types.ExprString(node.Fun)
		case *ast.KeyValueExpr:
			name = types.ExprString(node.Key)
		}
		switch name[strings.LastIndex(name, ".")+1:] {
		case "Help", "Detail", "Detailed":
			skipped++
			return false
		case "TextPart", "NewTextPart", "Public", "Message":
			outlet = node.End()
		}
		value, isKey := text(node, info)
		exempt := slices.ContainsFunc(notForUsers, func(path string) bool {
			return within(p.ImportPath, path) || strings.HasSuffix(at.Filename, "/"+path)
		})
		if !isKey && sentence.MatchString(value) && (!exempt || node.Pos() < outlet) && !forOthers[value] {
			t.Errorf("%s: put %q into internal/base/say/*.toml", at, value)
		}
		return value == ""
	})
	if skipped == 0 {
		t.Error("the test does not see the code's sentences")
	}
}

// forOthers has what looks as if a user were told it, and is read by a controller or a workflow.
var forOthers = map[string]bool{
	"The call was not approved.": true,
	"It needs a value that a content policy has masked, and a mask is never sent in a value's place.": true,
}
