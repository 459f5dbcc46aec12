package staff

import (
	"net/url"
	"slices"
	"strings"
)

// A section is an entry of the navigation.
type section struct {
	Path, Label string
	// Pages are those that belong to it.
	Pages    []string
	Overseer bool
	// Reader opens an overseer's section to those who read conversations too.
	Reader bool
}

var sections = []section{
	{Path: "/", Label: "frame.queue", Pages: []string{"queue", "pause"}},
	{Path: "/tasks", Label: "tasks.title", Pages: taskPages, Overseer: true, Reader: true},
	{Path: "/overview", Label: "overview.title", Pages: []string{"overview"}, Overseer: true},
	{Path: "/audit", Label: "frame.audit", Pages: []string{"audit"}, Overseer: true},
}

// Has reports whether a page belongs to the section.
func (s section) Has(page string) bool { return slices.Contains(s.Pages, page) }

// A view is what every page is given.
type view struct {
	Page, Title, Project, Language, Problem string
	Who                                     member
	// Posted says that loading the page again would send a form again.
	Posted bool
	Query  url.Values
	Data   any
}

// Sections returns those that the viewer may open.
func (w view) Sections() []section {
	return slices.DeleteFunc(slices.Clone(sections), func(s section) bool {
		return s.Overseer && !w.Who.Overseer && (!s.Reader || !w.Who.Reader)
	})
}

// Link returns a path with the page's own filters, one of them set, from the first page on.
func (w view) Link(path, name, value string) string {
	return link(path, w.Query, "pageToken", "", trailName, "", name, value)
}

// link returns a path with a query in which each pair's name has its value. Empty values are left out.
func link(path string, query url.Values, pairs ...string) string {
	changed := url.Values{}
	for name := range query {
		changed.Set(name, query.Get(name))
	}
	for pair := range slices.Chunk(pairs, 2) {
		changed.Set(pair[0], pair[1])
	}
	for name := range changed {
		if changed.Get(name) == "" {
			changed.Del(name)
		}
	}
	return strings.TrimSuffix(path+"?"+changed.Encode(), "?")
}

// A menu is a filter with fixed choices, for the template of that name.
type menu struct {
	Name, Label string
	Options     []option
}

type option struct {
	Value, Label string
	Chosen       bool
}

// menu offers values of a parameter, under the words that a table has for them.
func (v *visit) menu(name, label, table string, values []string) menu {
	m := menu{Name: name, Label: label}
	for _, value := range values {
		chosen := sameChoice(value, v.URL.Query().Get(name))
		m.Options = append(m.Options, option{value, v.word(table, value), chosen})
	}
	return m
}

const (
	// trailName is the parameter with the tokens of the pages before this one, since tokens only lead on.
	trailName = "trail"
	// trailPages is how far Previous leads back before it leads to the first page.
	trailPages = 20
)

// A pager has the addresses of a list's other pages, for the template of that name.
type pager struct{ First, Previous, Next string }

func (v *visit) pager(nextToken string) (p pager) {
	query := v.URL.Query()
	token, trail := query.Get("pageToken"), strings.Fields(query.Get(trailName))
	to := func(token string, trail []string) string {
		return link(v.URL.Path, query, "pageToken", token, trailName, strings.Join(trail, " "))
	}
	if last := len(trail) - 1; last >= 0 {
		p.First, p.Previous = to("", nil), to(trail[last], trail[:last])
	} else if token != "" {
		p.Previous = to("", nil)
	}
	if token != "" {
		trail = append(trail, token)
	}
	if nextToken != "" {
		p.Next = to(nextToken, trail[max(0, len(trail)-trailPages):])
	}
	return p
}
