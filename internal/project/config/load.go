package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/project/rules"
)

const (
	mainFile    = "orchestrator.toml"
	rulesFolder = "okf"
)

// What a dangling reference is told was not found.
const (
	anAgent  = "agent %q in [agents]"
	aModel   = "model %q in [models]"
	aPrompt  = "prompt %q in prompts/"
	aProgram = "program %q in [agentic]"
)

// Load reads and checks the project in a folder. A project that is not valid gives
// Problems. CONTRACT_ROOT names a folder to read in place of its contracts/. With
// code, the project may refer to that.
func Load(dir string, code ...*extension.Code) (*Project, error) {
	fsys := os.DirFS(dir)
	if _, err := fs.Stat(fsys, mainFile); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a project folder: it has no %s; name the folder that has, or write one "+
			"with 'sluice init'", dir, mainFile)
	} else if err != nil {
		return nil, fmt.Errorf("%s is not a project folder: %w", dir, err)
	}
	return LoadFS(fsys, code...)
}

// LoadFS is Load for a project at the root of a file system.
func LoadFS(fsys fs.FS, code ...*extension.Code) (*Project, error) {
	report, files := new(document.Report), document.Files{}
	files.Read(report, fsys, mainFile, mainFile)
	files.ReadDir(report, fsys, "policies", "policies", ".toml")
	files.ReadDir(report, fsys, "prompts", "prompts", ".md")
	files.ReadDir(report, fsys, messagesFolder, messagesFolder, ".toml")
	contracts.Read(report, fsys, files)
	rules.Read(report, fsys, rulesFolder, rulesFolder, files)
	own := codeOf(code)
	l := &loader{Project: &Project{Code: own}, report: report, files: files, manifest: own.Manifest(), fromFolder: true}
	if _, read := files[mainFile]; !read {
		return nil, l.withoutMain()
	}
	return parse(l)
}

// A loader fills in a project, one section after another.
type loader struct {
	*Project
	report      *document.Report
	files       document.Files
	root        *document.Node
	policyFiles map[string]*document.Node
	// manifest names the code that the project may refer to. For a bundle, this binary may lack it.
	manifest   extension.Manifest
	fromFolder bool
	// helpers holds the aliases that guard, write, review or score.
	helpers map[string]bool
	// mcpTools are those of [gateway.mcp].
	mcpTools Tools
}

func parse(l *loader) (*Project, error) {
	report := l.report
	l.root = report.TOML(mainFile, l.files[mainFile])
	if !l.root.Exists() {
		return nil, l.withoutMain()
	}
	// A section comes after those that it refers to.
	for _, section := range []func(){
		l.languages,
		l.refused, l.auth, l.staff, l.prompts, l.models, l.mcp, l.agents, l.contracts, l.workMemory, l.programs,
		l.offers, l.rules,
		l.orchestrator, l.limits, l.retention, l.summarization, l.userMemory,
		l.evaluators, l.generators, l.finalResponse, l.policies, l.guardrails, l.verification, l.people, l.gateway,
		l.app, l.budgets,
		l.tokenizing, l.unstatedSafety,
	} {
		section()
	}
	if err := report.Err(); err != nil {
		return nil, err
	}
	if len(l.Rules.All())+len(l.Programs) == 0 {
		l.root.Warnf("every request will fail as NO_ROUTE: add a rule as %s/routing_rule__<name>.md, or an "+
			"[agentic.<name>]", rulesFolder)
	}
	l.Warnings, l.Variables = report.Warnings(), report.Variables()
	return l.Project, l.seal(bundle{bundleVersion, l.files, l.manifest})
}

// withoutMain checks the other files when orchestrator.toml cannot be read. Their references
// to it are let pass, since each would dangle and bury the one real mistake.
func (l *loader) withoutMain() error {
	l.messages()
	l.prompts()
	l.contracts()
	l.policies()
	rules.Parse(l.report, l.files, rulesFolder, rules.Names{
		Agent:     func(*document.Node) rules.Agent { return rules.Agent{} },
		Program:   func(*document.Node) {},
		Contracts: l.Contracts,
	})
	return l.report.Err()
}

func (l *loader) prompts() {
	l.Prompts = map[string]string{}
	for id, file := range l.files.Named("prompts/", ".md") {
		l.Prompts[id] = strings.TrimSpace(l.files[file])
		if l.Prompts[id] == "" {
			l.report.Errorf(document.Start(file), "the prompt is empty")
		}
	}
}
