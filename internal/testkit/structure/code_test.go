package structure_test

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"testing"
)

// eachUse calls visit for each name in the packages under the folders, with whether it is written to there.
func eachUse(t *testing.T, visit func(p pkg, at token.Position, used types.Object, written bool), folders ...string) {
	t.Helper()
	files := token.NewFileSet()
	own, imports := packages(t, files)
	for _, p := range own {
		inFolders := slices.ContainsFunc(folders, func(folder string) bool { return within(p.ImportPath, folder) })
		if !inFolders || within(p.ImportPath, "internal/base") {
			continue
		}
		parsed, info := p.parse(t, files, p.GoFiles), &types.Info{Uses: map[*ast.Ident]types.Object{}}
		if _, err := (&types.Config{Importer: imports}).Check(module+p.ImportPath, files, parsed, info); err != nil {
			t.Fatal(err)
		}
		written := writtenNames(parsed)
		for name, used := range info.Uses {
			visit(p, files.Position(name.Pos()), used, written[name])
		}
	}
}

// writtenNames returns the names on the left of an assignment, and the keys of literals.
func writtenNames(files []*ast.File) map[*ast.Ident]bool {
	written := map[*ast.Ident]bool{}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			var targets []ast.Expr
			switch node := node.(type) {
			case *ast.AssignStmt:
				targets = node.Lhs
			case *ast.KeyValueExpr:
				targets = []ast.Expr{node.Key}
			}
			for _, name := range namesIn(targets...) {
				written[name] = true
			}
		}
	}
	return written
}

func namesIn(expressions ...ast.Expr) (names []*ast.Ident) {
	for _, expression := range expressions {
		for node := range ast.Preorder(expression) {
			if name, isName := node.(*ast.Ident); isName {
				names = append(names, name)
			}
		}
	}
	return names
}

// isField reports whether a name is that field of that struct.
func isField(used types.Object, owner string, names ...string) bool {
	if used.Pkg() == nil || !slices.Contains(names, used.Name()) || used.Pkg().Scope().Lookup(owner) == nil {
		return false
	}
	field, _, _ := types.LookupFieldOrMethod(used.Pkg().Scope().Lookup(owner).Type(), true, used.Pkg(), used.Name())
	return field == used
}

func TestOnlyTurnWritesAnOutcomeAPauseOrARequest(t *testing.T) {
	inTurn := 0
	eachUse(t, func(p pkg, at token.Position, used types.Object, written bool) {
		fields := []string{
			"Outcome", "Pauses", "Request", "PausedRequest", "Reply", "UnderReview", "Streaming", "Decided",
		}
		switch {
		case !written || !isField(used, "Envelope", fields...):
		case p.ImportPath == "internal/turn":
			inTurn++
		case !within(p.ImportPath, "internal/testkit") && p.ImportPath != "internal/store/storetest":
			t.Errorf("%s writes %s; use a transition of package turn", at, used.Name())
		}
	}, "internal", "services", "workflow")
	if inTurn == 0 {
		t.Error("the test does not see the writes in package turn")
	}
}

func TestTheRunnerNamesNoStage(t *testing.T) {
	done := false
	eachUse(t, func(_ pkg, at token.Position, used types.Object, _ bool) {
		_, isConstant := used.(*types.Const)
		switch {
		case !isConstant || used.Type().String() != module+"internal/turn.Stage", used.Name() == "Note":
		case used.Name() == "Done":
			done = true
		default:
			t.Errorf("%s names the stage %s; add a column to the table instead", at, used.Name())
		}
	}, "internal/runner")
	if !done {
		t.Error("the test does not see the runner's constants")
	}
}

func TestNoServiceAsksWhichProtocolAChildSpeaks(t *testing.T) {
	traits := 0
	eachUse(t, func(_ pkg, at token.Position, used types.Object, _ bool) {
		if isField(used, "Protocol", "TakesArguments") {
			traits++
		}
		named := slices.Contains([]string{"ProtocolA2A", "ProtocolMCP", "ProtocolHTTP"}, used.Name())
		if named || isField(used, "Protocol", "Name") || isField(used, "Agent", "MCPTool", "MCPServer", "Endpoint") {
			t.Errorf("%s reads %s; give config.Protocol a trait instead", at, used.Name())
		}
	}, "services", "internal/runner")
	if traits == 0 {
		t.Error("the test does not see the services read a trait")
	}
}

// An if may begin with a statement only to get the value that it tests.
func TestNoIfHidesAStatement(t *testing.T) {
	own, _ := packages(t, nil)
	files := token.NewFileSet()
	for _, p := range own {
		for _, file := range p.parse(t, files, slices.Concat(p.GoFiles, p.TestGoFiles, p.XTestGoFiles)) {
			for node := range ast.Preorder(file) {
				if branch, isIf := node.(*ast.IfStmt); isIf && branch.Init != nil && !feeds(branch.Init, branch.Cond) {
					t.Errorf("%s: put the statement on a line of its own", files.Position(branch.Pos()))
				}
			}
		}
	}
}

// feeds reports whether a statement is there for a variable that the condition reads.
func feeds(statement ast.Stmt, condition ast.Expr) bool {
	assignment, _ := statement.(*ast.AssignStmt)
	if assignment == nil ||
		assignment.Tok != token.DEFINE && (assignment.Tok != token.ASSIGN || len(assignment.Rhs) > 1) {
		return false
	}
	return slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool {
		variable, _ := target.(*ast.Ident)
		read := func(name *ast.Ident) bool { return name.Name == variable.Name }
		return variable != nil && slices.ContainsFunc(namesIn(condition), read)
	})
}
