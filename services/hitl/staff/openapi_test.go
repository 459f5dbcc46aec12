package staff_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/api/timeline"
	"github.com/sluice/sluice/services/hitl/staff"
)

var description = gjson.ParseBytes(staff.OpenAPI)

// operations returns what is described, by route.
func operations() map[string]gjson.Result {
	all := map[string]gjson.Result{}
	for path, item := range description.Get("paths").Map() {
		for method, operation := range item.Map() {
			all[strings.ToUpper(method)+" "+path] = operation
		}
	}
	return all
}

func conforms(t testing.TB, method, path string, status int, body string) {
	t.Helper()
	mux, all := http.NewServeMux(), operations()
	for route := range all {
		mux.Handle(route, http.NotFoundHandler())
	}
	_, route := mux.Handler(httptest.NewRequest(method, path, nil))
	response := all[route].Get("responses." + strconv.Itoa(status))
	if ref := response.Get("$ref"); ref.Exists() {
		response = description.Get(strings.ReplaceAll(ref.Str[2:], "/", "."))
	}
	ref := response.Get("content.application/json.schema.$ref").Str
	if ref == "" {
		t.Fatalf("%s %s answered %d, which is not described", method, path, status)
	}
	compiler := jsonschema.NewCompiler()
	err := compiler.AddResource("openapi.json", description.Value())
	if err == nil {
		err = compiler.MustCompile("openapi.json" + ref).Validate(gjson.Parse(body).Value())
	}
	if err != nil {
		t.Errorf("%s: %v\n%s", route, err, body)
	}
}

func TestTheDescriptionHasTheRealRoutesAndFields(t *testing.T) {
	if described, served := slices.Sorted(maps.Keys(operations())), staff.Routes(); !slices.Equal(described, served) {
		t.Errorf("described %v, served %v", described, served)
	}
	for path, value := range map[string]any{
		"Pause": staffapi.Pause{}, "Pause.properties.decision": staffapi.Decided{}, "Pauses": staffapi.Pauses{},
		"Case.allOf.1": staffapi.Case{}, "Decision": staffapi.Decision{},
		"Case.allOf.1.properties.history.items":  staffapi.Exchange{},
		"Case.allOf.1.properties.evidence.items": staffapi.Evidence{},
		"Timeline":                               staffapi.Timeline{},
		"Timeline.properties.steps.items":        timeline.Step{},
		"Record":                                 staffapi.Record{}, "Records": staffapi.Records{},
		"Refusal": staffapi.Refusal{},

		"Task": staffapi.Task{}, "Tasks": staffapi.Tasks{}, "Route": staffapi.Route{}, "Turn": staffapi.Turn{},
		"Explanation.allOf.1": staffapi.Explanation{}, "Failure": staffapi.Failure{}, "Call": staffapi.Call{},
		"TaskPause": staffapi.TaskPause{}, "Score": staffapi.Score{}, "Tokens": staffapi.Tokens{},
		"Omitted": staffapi.Omitted{}, "Conversation": staffapi.Conversation{},
	} {
		var fields []string
		for field := range reflect.TypeOf(value).Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				fields = append(fields, name)
			}
		}
		described := slices.Sorted(maps.Keys(description.Get("components.schemas." + path + ".properties").Map()))
		slices.Sort(fields)
		if !slices.Equal(described, fields) {
			t.Errorf("%s: described %v, written %v", path, described, fields)
		}
	}
}

func TestTheDescriptionHasTheRealParameters(t *testing.T) {
	r := start(t, tokens)
	_, served, _ := r.do(http.DefaultClient, http.MethodGet, r.url+"/api/v1/openapi.json", "")
	equal(t, gjson.Get(served, "openapi").Str, "3.1.0")
	for _, path := range []string{"pauses", "audit", "tasks"} {
		var names []string
		for _, parameter := range operations()["GET /api/v1/"+path].Get("parameters").Array() {
			names = append(names, parameter.Get("name").Str)
			for _, value := range parameter.Get("schema.enum").Array() {
				r.api(200, "park", "GET "+path+"?"+parameter.Get("name").Str+"="+value.Str, "")
			}
		}
		equal(t, r.api(400, "park", "GET "+path+"?x=1", "").Get("message").Str,
			`There is no parameter "x"; there are `+strings.Join(names, ", ")+".")
	}
}
