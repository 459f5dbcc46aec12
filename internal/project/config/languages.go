package config

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/language"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/project/document"
)

const messagesFolder = "messages"

// Language returns the language in which a turn's user is spoken to. The project may be nil.
func (p *Project) Language(env *meshv1.Envelope) *say.Language {
	return p.LanguageFor(env.GetLanguage())
}

// LanguageFor returns the language of the first wish that can be met, or else the project's own. A nil
// project, as when none can be read, has the built-in languages.
func (p *Project) LanguageFor(wishes ...string) *say.Language {
	var languages *say.Catalog
	if p != nil {
		languages = p.Languages
	}
	return languages.In(wishes...)
}

// A Wording is a sentence of the project's own, by language. The empty tag has the one for all others.
type Wording map[string]say.Template

// In returns the sentence for a language, if the project has written one.
func (w Wording) In(l *say.Language) (_ say.Template, written bool) {
	for _, tag := range append(say.Lineage(l.Tag), "") {
		if template, written := w[tag]; written {
			return template, true
		}
	}
	return say.Template{}, false
}

// wording reads one sentence for every language, or a table of them that has the project's language.
func (l *loader) wording(n *document.Node) Wording {
	if !n.Exists() {
		return nil
	}
	if !n.IsTable() {
		return Wording{"": template(n)}
	}
	w := Wording{}
	for _, field := range n.Fields() {
		tag := canonical(field.Key())
		if found := l.Languages.Match(tag); found == nil || found.Tag != tag {
			field.Errorf("the project has no language %q; add %s/%[1]s.toml", field.Key(), messagesFolder)
		}
		w[tag] = template(field)
	}
	first, written := w.In(l.LanguageFor())
	if !written {
		n.Errorf("%s has no sentence in %q, the project's language", n.Key(), l.LanguageFor().Tag)
	}
	w[""] = first
	return w
}

func template(n *document.Node) say.Template {
	text := n.Text("-")
	t, err := say.Parse(strings.TrimSpace(text))
	if err != nil {
		n.Errorf("in %s, %v", n.Key(), err)
	}
	if strings.TrimSpace(text) == "" {
		n.Errorf("%s must not be empty", n.Key())
	}
	return t
}

// canonical returns a tag as BCP 47 spells it, or "" for what names no language.
func canonical(name string) string {
	tag, err := language.Parse(name)
	if err != nil || tag.IsRoot() {
		return ""
	}
	return tag.String()
}

// languages reads [orchestrator] language and messages/.
func (l *loader) languages() {
	own, files := l.messages()
	n := l.root.Get("orchestrator").Get("language")
	first := canonical(n.Text("en"))
	exists := func(tag string) bool { return own[tag] != nil || say.BuiltIn(tag) != nil }
	if !slices.ContainsFunc(say.Lineage(first), exists) {
		n.Errorf("language must be %s, or have a file %s/<language>.toml, not %q",
			strings.Join(say.BuiltInTags, " or "), messagesFolder, n.Text(""))
		first = "en"
	}
	l.Languages = say.NewCatalog(first, own)
	for tag, root := range files {
		warnOfMissing(root, say.Written(tag, own), first, tag)
	}
}

// messages returns the sentences of each file in messages/, and its root, by tag.
func (l *loader) messages() (own map[string]say.Sentences, roots map[string]*document.Node) {
	own, roots = map[string]say.Sentences{}, map[string]*document.Node{}
	for name, file := range l.files.Named(messagesFolder+"/", ".toml") {
		root, tag := l.report.TOML(file, l.files[file]), canonical(name)
		switch {
		case tag == "":
			root.Errorf("%q is not a language tag; name the file like ko.toml, ja.toml or pt-BR.toml", name)
		case own[tag] != nil:
			root.Errorf("%s is for the language %q too", roots[tag].File, tag)
		default:
			own[tag], roots[tag] = sentences(root), root
		}
	}
	return own, roots
}

// sentences asks a file for every key, so that any other is reported as unknown.
func sentences(root *document.Node) say.Sentences {
	english, found := say.BuiltIn("en"), say.Sentences{}
	for _, key := range english.Keys() {
		table, name, _ := strings.Cut(string(key), ".")
		n := root.Get(table).Get(name)
		if !n.Exists() {
			continue
		}
		found[key] = template(n)
		values := english[key].Names()
		for _, value := range found[key].Names() {
			if !slices.Contains(values, value) {
				n.Errorf("%s has no value {%s}; it has %s", key, value, listOfValues(values))
			}
		}
	}
	return found
}

func listOfValues(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return "{" + strings.Join(names, "}, {") + "}"
}

// warnOfMissing only warns, because a new release adds sentences and must still open a stored project.
func warnOfMissing(root *document.Node, written say.Sentences, first, tag string) {
	instead := first
	if tag == first {
		instead = "en"
	}
	missing := map[string][]string{}
	for _, key := range say.BuiltIn("en").Keys() {
		if _, has := written[key]; !has {
			table, name, _ := strings.Cut(string(key), ".")
			missing[table] = append(missing[table], name)
		}
	}
	for _, table := range slices.Sorted(maps.Keys(missing)) {
		root.Peek(table).Warnf("[%s] lacks these sentences, which will be said in %q: %s", table, instead,
			strings.Join(missing[table], ", "))
	}
}
