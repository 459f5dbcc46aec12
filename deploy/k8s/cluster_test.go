//go:build unix

package k8s_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

// A cluster does a kubelet's work with local processes. It changes three things in what
// the manifests say: each address becomes one on loopback, each mount a temporary folder,
// and a Deployment has one replica.
type cluster struct {
	t *testing.T
	objects
	// addresses maps pod:port, service:port and pod.service:port to a local address.
	addresses map[string]string
	pods      map[string]*pod
	// agents is the program of the second image, and dsn stands in for the generated one.
	agents, dsn string
	// released, if it is set, is the program of the first image.
	released string
}

type pod struct {
	name string
	spec gjson.Result
	// volumes are the folders of its claims, by mount path. They outlive its process.
	volumes map[string]string
	*process
}

func (p *pod) container() gjson.Result { return p.spec.Get("containers.0") }

func newCluster(t *testing.T, all objects) *cluster {
	c := &cluster{
		t: t, objects: all, addresses: map[string]string{}, pods: map[string]*pod{},
		agents: filepath.Join(t.TempDir(), "agents"),
	}
	output(t, exec.Command("go", "build", "-o", c.agents, "../../examples/support-desk/agents"))
	for _, workload := range all.of("Deployment", "StatefulSet") {
		names := []string{nameOf(workload)}
		if workload.Get("kind").Str == "StatefulSet" {
			names = nil
			for i := range max(workload.Get("spec.replicas").Int(), 1) {
				names = append(names, fmt.Sprintf("%s-%d", nameOf(workload), i))
			}
		}
		for _, name := range names {
			c.pods[name] = &pod{name: name, spec: workload.Get("spec.template.spec"), volumes: map[string]string{}}
			c.expose(c.pods[name], workload)
		}
	}
	return c
}

// expose gives a pod's ports their addresses, under its own name and its Services'.
func (c *cluster) expose(p *pod, workload gjson.Result) {
	for _, port := range p.container().Get("ports").Array() {
		address := freeAddress()
		c.addresses[p.name+":"+port.Get("containerPort").Raw] = address
		c.addresses[p.name+":"+port.Get("name").Str] = address
	}
	labels := workload.Get("spec.template.metadata.labels").Map()
	for _, service := range c.of("Service") {
		selector := service.Get("spec.selector").Map()
		maps.DeleteFunc(selector, func(key string, value gjson.Result) bool { return labels[key].Str == value.Str })
		if len(selector) > 0 {
			continue
		}
		for _, port := range service.Get("spec.ports").Array() {
			name, target := nameOf(service)+":"+port.Get("port").
				Raw, c.addresses[p.name+":"+port.Get("targetPort").String()]
			c.addresses[name] = target
			if workload.Get("spec.serviceName").Str == nameOf(service) {
				c.addresses[p.name+"."+name] = target
			}
		}
	}
}

func (c *cluster) address(name string) string {
	if c.addresses[name] == "" {
		c.t.Fatalf("no pod or Service has the address %s", name)
	}
	return c.addresses[name]
}

var (
	listens   = regexp.MustCompile(`0\.0\.0\.0:\d+`)
	dials     = regexp.MustCompile(`([/@])([a-z][a-z0-9.-]*:\d+)`)
	reference = regexp.MustCompile(`\$\(\w+\)`)
)

// localize replaces the addresses that a pod listens on and dials.
func (c *cluster) localize(pod, text string) string {
	text = listens.ReplaceAllStringFunc(text, func(s string) string {
		return c.address(pod + strings.TrimPrefix(s, "0.0.0.0"))
	})
	// A route is admitted only by a name, so an address will not do.
	return dials.ReplaceAllStringFunc(text, func(s string) string {
		return s[:1] + strings.Replace(c.address(s[1:]), "127.0.0.1", "localhost", 1)
	})
}

// data returns the values of the ConfigMap or Secret that ref names.
func (c *cluster) data(kind string, ref gjson.Result) map[string]string {
	o := c.find(kind, ref.Get("[name,secretName].0").Str)
	if !o.Exists() && !ref.Get("optional").Bool() {
		c.t.Fatalf("there is no %s %s", kind, ref)
	}
	values := map[string]string{}
	for key, value := range o.Get("[data,stringData].0").Map() {
		values[key] = value.Str
	}
	for key, value := range o.Get("binaryData").Map() {
		values[key] = string(must(base64.StdEncoding.DecodeString(value.Str)))
	}
	return values
}

func (c *cluster) secret(name, key string) string {
	return c.find("Secret", name).Get("stringData").Map()[key].Str
}

func (c *cluster) environment(p *pod) map[string]string {
	env := map[string]string{}
	for _, from := range p.container().Get("envFrom").Array() {
		kind, ref := "Secret", from.Get("secretRef")
		if !ref.Exists() {
			kind, ref = "ConfigMap", from.Get("configMapRef")
		}
		maps.Copy(env, c.data(kind, ref))
	}
	for _, v := range p.container().Get("env").Array() {
		value := reference.ReplaceAllStringFunc(v.Get("value").Str, func(s string) string {
			return cmp.Or(env[s[2:len(s)-1]], s)
		})
		if ref := v.Get("valueFrom.secretKeyRef"); ref.Exists() {
			value = c.data("Secret", ref)[ref.Get("key").Str]
		} else if v.Get("valueFrom.fieldRef.fieldPath").Str == "metadata.name" {
			value = p.name
		}
		env[v.Get("name").Str] = value
	}
	return env
}

// mount returns a folder for each mount path. A ConfigMap's files pass through rewrite, and
// lie behind links, as a kubelet leaves them.
func (c *cluster) mount(p *pod, rewrite func(string) string) map[string]string {
	folders, mounts := map[string]string{}, p.container().Get("volumeMounts").Array()
	for _, m := range mounts {
		path := m.Get("mountPath").Str
		folders[path] = cmp.Or(p.volumes[path], c.t.TempDir())
	}
	for _, m := range mounts {
		dir, files := folders[m.Get("mountPath").Str], map[string]string{}
		volume := p.spec.Get(`volumes.#(name=="` + m.Get("name").Str + `")`)
		if !volume.Exists() {
			p.volumes[m.Get("mountPath").Str] = dir
		}
		if ref := volume.Get("secret"); ref.Exists() {
			for key, text := range c.data("Secret", ref) {
				if !ref.Get("items").Exists() || ref.Get(`items.#(key=="`+key+`")`).Exists() {
					files[key] = text
				}
			}
		}
		for _, ref := range volume.Get("[configMap,projected.sources.#.configMap].@flatten").Array() {
			for key, text := range c.data("ConfigMap", ref) {
				if ref.Get("items").Exists() {
					key = ref.Get(`items.#(key=="` + key + `").path`).Str
				}
				files[key] = relocate(folders, rewrite(text))
			}
		}
		writeFiles(c.t, filepath.Join(dir, "..data"), files)
		for path := range files {
			top, _, _ := strings.Cut(path, "/")
			err := os.Symlink(filepath.Join("..data", top), filepath.Join(dir, top))
			if err != nil && !os.IsExist(err) {
				c.t.Fatal(err)
			}
		}
	}
	return folders
}

// relocate replaces a mount path that begins the text or a quoted string.
func relocate(folders map[string]string, text string) string {
	for path, dir := range folders {
		text = regexp.MustCompile(`(^|")`+regexp.QuoteMeta(path)+`\b`).ReplaceAllString(text, "${1}"+dir)
	}
	return text
}

func (c *cluster) command(p *pod) *exec.Cmd {
	local := func(text string) string { return c.localize(p.name, text) }
	folders := c.mount(p, local)
	var env, args []string
	for name, value := range c.environment(p) {
		if value = local(value); name == "POSTGRES_ORCH_DSN" && value != "" {
			value = c.dsn
		}
		env = append(env, name+"="+relocate(folders, value))
	}
	for _, arg := range p.container().Get("args").Array() {
		args = append(args, relocate(folders, local(arg.Str)))
	}
	switch p.container().Get("image").Str {
	case "sluice:dev":
		if c.released != "" {
			return &exec.Cmd{Path: c.released, Args: append([]string{c.released}, args...), Env: env}
		}
		return self("sluice", env, args...)
	case "sluice-desk-agents:dev":
		return &exec.Cmd{Path: c.agents, Args: append([]string{c.agents}, args...), Env: append(env, "TZ=UTC")}
	default:
		return self(p.container().Get("command.0").Str, env, args...)
	}
}

// database stands in for the PostgreSQL image, once it has seen that the generated DSN
// would open what that image is told to create.
func (c *cluster) database() {
	env := c.environment(c.pods["postgres-0"])
	want := fmt.Sprintf("postgres://%s:%s@%s/%s?", env["POSTGRES_USER"], env["POSTGRES_PASSWORD"],
		c.localize("", "@postgres-0:5432")[1:], env["POSTGRES_DB"])
	if got := c.localize("", c.secret("postgres", "dsn")); !strings.HasPrefix(got, want) {
		c.t.Fatalf("the DSN is %s, and the server is %s", got, want)
	}
	delete(c.pods, "postgres-0")
	c.dsn = pgtest.DSN(c.t)
}

func (c *cluster) start(p *pod) { p.process = launch(c.t, p.name, c.command(p)) }

// runJob runs the Job until it succeeds, as its restart policy would.
func (c *cluster) runJob() (out string) {
	job := &pod{name: "apply", spec: c.of("Job")[0].Get("spec.template.spec")}
	natstest.Eventually(c.t, "the Job to succeed", func() bool {
		said, err := c.command(job).CombinedOutput()
		out = string(said)
		if err != nil {
			c.t.Logf("the Job failed: %s", said)
		}
		return err == nil
	})
	return out
}

// passes reports whether a pod passes a probe. One that it does not have passes.
func (c *cluster) passes(p *pod, probe string) bool {
	get := p.container().Get(probe + ".httpGet")
	if !get.Exists() {
		return true
	}
	status, _ := c.http(http.MethodGet, p.name+":"+get.Get("port").String(), get.Get("path").Str, "", "")
	return status == http.StatusOK
}

func (c *cluster) await(p *pod, probes ...string) {
	c.t.Helper()
	for _, probe := range probes {
		natstest.Eventually(c.t, p.name+"'s "+probe, func() bool { return c.passes(p, probe) })
	}
}

// http returns the status 0 if there is no answer.
func (c *cluster) http(method, host, path, token, body string) (int, string) {
	request := must(http.NewRequestWithContext(c.t.Context(), method, "http://"+c.address(host)+path,
		strings.NewReader(body)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}
