//go:build unix

package k8s_test

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/testkit/skip"
)

func alerts(all objects) gjson.Result { return all.find("PrometheusRule", "sluice").Get("spec") }

// panels returns the dashboard's queries.
func panels(all objects) (queries []string) {
	dashboard := all.find("ConfigMap", "dashboard").Get(`data.sluice\.json`).Str
	for _, query := range gjson.Get(dashboard, "panels.#.targets.#.expr|@flatten").Array() {
		queries = append(queries, strings.ReplaceAll(query.Str, "$__rate_interval", "5m"))
	}
	return queries
}

func TestAlertsAndPanels(t *testing.T) {
	t.Parallel()
	promtool, err := exec.LookPath("promtool")
	if err != nil {
		skip.Missing(t, errors.New("promtool, which comes with Prometheus, is not on the PATH"))
	}
	all, dir := render(t, overlay(t, "base", starterProject())), t.TempDir()
	var recorded []map[string]string
	for _, query := range panels(all) {
		recorded = append(recorded, map[string]string{"record": "panel", "expr": query})
	}
	if len(recorded) == 0 || !json.Valid(must(os.ReadFile(chart+"/files/dashboard.json"))) {
		t.Fatal("the dashboard cannot be read")
	}
	writeFiles(t, dir, map[string]string{
		"alerts.json": alerts(all).Raw,
		"panels.json": `{"groups": [{"name": "panels", "rules": ` + string(must(json.Marshal(recorded))) + `}]}`,
		"cases.yaml":  string(must(os.ReadFile("testdata/alerts.yaml"))),
	})
	output(t, exec.Command(promtool, "check", "rules", filepath.Join(dir, "alerts.json"),
		filepath.Join(dir, "panels.json")))
	output(t, exec.Command(promtool, "test", "rules", filepath.Join(dir, "cases.yaml")))
	runbook := string(must(os.ReadFile("../../docs/runbook.md")))
	for _, rule := range alerts(all).Get("groups.0.rules").Array() {
		if heading := "\n## " + rule.Get("annotations.runbook").Str + "\n"; !strings.Contains(runbook, heading) {
			t.Errorf("the runbook has no section for %s", rule.Get("alert"))
		}
	}
}

var (
	metricName = regexp.MustCompile(`\b(sluice|process)_\w+`)
	labelName  = regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)"`)
	grouping   = regexp.MustCompile(`by \(([^)]*)\)`)
)

// monitoring holds each metric and label in a query to what the running services serve.
func (c *cluster) monitoring() {
	served := map[string]map[string]bool{}
	port := c.find("PodMonitor", "sluice").Get("spec.podMetricsEndpoints.0.port").Str
	natstest.Eventually(c.t, "the shadow's verdict, which no turn waits for", func() bool {
		_, page := c.http(http.MethodGet, "memory:"+port, "/metrics", "", "")
		return strings.Contains(page, "sluice_shadow_verdicts_total{")
	})
	for _, service := range app.Services {
		_, page := c.http(http.MethodGet, service+":"+port, "/metrics", "", "")
		for line := range strings.Lines(page) {
			name := line[:strings.IndexAny(line, "{ \n")]
			if served[name] == nil {
				// The scrape adds these.
				served[name] = map[string]bool{"namespace": true, "service": true}
			}
			for _, label := range labelName.FindAllStringSubmatch(line, -1) {
				served[name][label[1]] = true
			}
		}
	}
	queries := panels(c.objects)
	for _, query := range alerts(c.objects).Get("groups.0.rules.#.expr").Array() {
		queries = append(queries, query.Str)
	}
	for _, query := range queries {
		var labels []string
		for _, match := range slices.Concat(labelName.FindAllStringSubmatch(query, -1),
			grouping.FindAllStringSubmatch(query, -1)) {
			labels = append(labels, strings.Split(match[1], ", ")...)
		}
		names := metricName.FindAllString(query, -1)
		if len(names) == 0 {
			c.t.Errorf("the query names no metric of ours: %s", query)
		}
		for _, name := range names {
			if served[name] == nil ||
				slices.ContainsFunc(labels, func(label string) bool { return !served[name][label] }) {
				c.t.Errorf("%s is served with the labels %v, which does not do for %s", name,
					slices.Sorted(maps.Keys(served[name])), query)
			}
		}
	}
}
