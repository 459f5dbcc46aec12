package structure_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/sluice/sluice/"

// A pkg is a package as go list describes it, with paths that are relative to the module.
type pkg struct {
	ImportPath, Dir, Doc, Export       string
	GoFiles, TestGoFiles, XTestGoFiles []string
	Imports, Deps                      []string
}

var listed = sync.OnceValues(func() ([]byte, error) {
	const fields = "-json=ImportPath,Dir,Doc,Export,GoFiles,TestGoFiles,XTestGoFiles,Imports,Deps"
	flags := []string{"list", "-deps", "-export", "-tags=chaos,cluster", fields}
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = append(flags, "-race") // Everything has just been compiled in this way.
	}
	return exec.Command("go", append(flags, module+"...")...).Output()
})

// packages returns the module's own packages, and an importer of all that they use.
func packages(t *testing.T, files *token.FileSet) (own []pkg, _ types.Importer) {
	t.Helper()
	out, err := listed()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p pkg
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		exports[p.ImportPath] = p.Export
		if !strings.HasPrefix(p.ImportPath+"/", module) {
			continue
		}
		p.ImportPath = strings.TrimSuffix(strings.TrimPrefix(p.ImportPath+"/", module), "/")
		for _, paths := range [][]string{p.Imports, p.Deps} {
			for i := range paths {
				paths[i] = strings.TrimPrefix(paths[i], module)
			}
		}
		own = append(own, p)
	}
	return own, importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
}

// parse leaves out generated files.
func (p pkg) parse(t *testing.T, files *token.FileSet, names []string) (parsed []*ast.File) {
	t.Helper()
	for _, name := range names {
		file, err := parser.ParseFile(files, filepath.Join(p.Dir, name), nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		if !ast.IsGenerated(file) {
			parsed = append(parsed, file)
		}
	}
	return parsed
}

// within reports whether a package is a folder, or lies under it.
func within(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }
