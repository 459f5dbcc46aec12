//go:build unix

package k8s_test

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/crypto/bcrypt"

	"github.com/sluice/sluice/internal/base/keyring"
)

const installed = "deployments,statefulsets,jobs,services,configmaps,poddisruptionbudgets"

func (a api) upgrade(project map[string]string, set string) *exec.Cmd {
	return a.command("helm", values(project), "upgrade", "--install", "sluice", chart, "--create-namespace",
		"--values=-", "--set="+set)
}

func (a api) refuses(cmd *exec.Cmd, want string) {
	a.Helper()
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
		a.Errorf("%v was not refused with %q: %s", cmd.Args, want, out)
	}
}

// secrets returns the namespace's Secrets, but for Helm's own, as 'sluice k8s secrets' would print them.
func (a api) secrets() (all objects) {
	for _, o := range a.get("secrets", "--field-selector=type=Opaque") {
		data := map[string]string{}
		for key, value := range o.Get("data").Map() {
			data[key] = string(must(base64.StdEncoding.DecodeString(value.Str)))
		}
		all = append(all, gjson.ParseBytes(must(json.Marshal(map[string]any{
			"kind": "Secret", "metadata": o.Get("metadata.{name,uid}").Value(), "stringData": data,
			"immutable": o.Get("immutable").Bool(),
		}))))
	}
	return all
}

func (a api) keeps(secrets objects, after string) {
	a.Helper()
	if !slices.EqualFunc(a.secrets(), secrets, func(x, y gjson.Result) bool { return x.Raw == y.Raw }) {
		a.Errorf("the Secrets have changed after %s", after)
	}
}

// quickLogins checks the hashes that a small install needs, and returns the Secret nats-server with cheaper ones.
// Under the race detector, NATS takes longer over Helm's than a client waits.
func (a api) quickLogins(secrets objects) objects {
	server := secrets.find("Secret", "nats-server")
	text := server.Raw
	for _, user := range []string{"operator", "application", "all"} {
		hash := server.Get("stringData.SLUICE_" + strings.ToUpper(user) + "_HASH").Str
		password := []byte(secrets.find("Secret", "nats-"+user).Get("stringData.NATS_PASSWORD").Str)
		if err := bcrypt.CompareHashAndPassword([]byte(hash), password); err != nil {
			a.Fatalf("NATS would refuse %s: %v", user, err)
		}
		text = strings.Replace(text, hash, string(must(bcrypt.GenerateFromPassword(password, bcrypt.MinCost))), 1)
	}
	return objects{gjson.Parse(text)}
}

// helmLifecycle installs, runs what was installed, and then changes it in each way that could cost a Secret.
func (a api) helmLifecycle() {
	output(a.T, a.upgrade(trialProject(), "small=true"))
	secrets, before := a.secrets(), a.get(installed)
	const shape = "[immutable,stringData.@keys,stringData.NATS_USER,stringData.NATS_INBOX_PREFIX]|@ugly"
	for _, want := range newSecrets(a.T) {
		if got := secrets.find("Secret", nameOf(want)).Get(shape).Raw; got != want.Get(shape).Raw || got == "" {
			a.Errorf("the chart makes %s as %s, and the command as %s", nameOf(want), got, want.Get(shape))
		}
	}
	checkNames(a.T, slices.Concat(before, secrets), a.namespace)
	runSmall(a.T, slices.Concat(a.quickLogins(secrets), before, secrets))
	a.renews()
	secrets = a.secrets()

	output(a.T, a.kubectl("", "scale", "deployment", "all", "--replicas=6"))
	changed := trialProject()
	changed["prompts/환불.md"] = "a\u0085\u2028\x7f😀 'end' \n\n\n"
	changed["prompts/배송.md"] = "  \"인용\" 😀 $(HOME) \\n\t: # {{x}} <no value>\n\n---\n'end'"
	output(a.T, a.upgrade(changed, "small=true"))
	after := a.get(installed)
	checkProject(a.T, after, "apply-2", changed)
	if len(after) != len(before) {
		a.Errorf("a changed project made %d objects of %d", len(after), len(before))
	}
	if got := after.find("Deployment", "all").Get("spec.replicas").Int(); got != 6 {
		a.Errorf("the upgrade scaled from 6 replicas to %d", got)
	}
	for kind, name := range map[string]string{"Deployment": "all", "StatefulSet": "nats"} {
		if before.find(kind, name).Get("spec.template").Raw != after.find(kind, name).Get("spec.template").Raw {
			a.Errorf("a changed project replaces the pods of %s", name)
		}
	}
	a.keeps(secrets, "an upgrade")

	output(a.T, a.command("helm", "", "rollback", "sluice", "1", "--force-conflicts"))
	checkProject(a.T, a.get(installed), "apply-1", trialProject())
	output(a.T, a.command("helm", "", "uninstall", "sluice"))
	output(a.T, a.upgrade(changed, "small=false"))
	a.keeps(secrets, "a rollback, an uninstall and a new install")

	// The chart looks for these in the reverse order.
	for _, name := range []string{"nats-caller", "nats-tls", "nats-key", "vault"} {
		output(a.T, a.kubectl("", "delete", "secret", name))
		a.refuses(a.upgrade(changed, "small=false"), "the Secret "+name+" is gone")
	}
}

func (a api) helmWithExistingSecrets() {
	output(a.T, a.kubectl("", "create", "namespace", a.namespace))
	const set = "small=true,secrets.existing.vault=my-key"
	a.refuses(a.upgrade(starterProject(), set), "my-key, which is not in the namespace")
	output(a.T, a.kubectl("", "create", "secret", "generic", "my-key",
		"--from-literal="+keyring.Variable+"="+keyring.NewKey()))
	output(a.T, a.kubectl("", "create", "secret", "generic", "nats-operator", "--from-literal=NATS_USER=operator",
		"--from-literal=NATS_PASSWORD=mine"))
	mine := a.secrets()
	output(a.T, a.upgrade(starterProject(), set))
	now := a.secrets()
	for _, secret := range mine {
		if now.find("Secret", nameOf(secret)).Raw != secret.Raw {
			a.Errorf("the install has changed %s", nameOf(secret))
		}
	}
	hash := now.find("Secret", "nats-server").Get("stringData.SLUICE_OPERATOR_HASH").Str
	if err := bcrypt.CompareHashAndPassword([]byte(hash), []byte("mine")); err != nil {
		a.Errorf("NATS would refuse the password that was there: %v", err)
	}
	sources := a.get("deployments")[0].Get("spec.template.spec.containers.0.envFrom.#.secretRef")
	if key := sources.Get(`#(name=="my-key")`); !key.Exists() || key.Get("optional").Bool() ||
		now.find("Secret", "vault").Exists() {
		a.Errorf("the services should need my-key and no other key, and read %s", sources)
	}
}

// helmTemplate has the server judge all that the chart can render.
func (a api) helmTemplate() {
	set := strings.Join([]string{
		"services.defaults.keda.enabled=true", "services.router.keda.enabled=false", "services.router.replicas=0",
		"services.caller.keda.lagThreshold=32", "services.caller.args={--concurrency=64}", "autoscaler.enabled=true",
		"services.defaults.nodeSelector.pool=mesh", "nats.tolerations[0].operator=Exists", "nats.storageClass=fast",
		"image.tag=1", "image.pullSecrets={registry}", "env.ORDERS_URL=http://orders.shop:8000",
		"volumes[0].name=ca", "volumes[0].secret.secretName=ca", "volumeMounts[0].name=ca",
		"volumeMounts[0].mountPath=/ca", "monitoring.enabled=true", "monitoring.labels.release=prometheus",
		"ingress.className=nginx", "ingress.namespace=ingress", "ingress.gateway.host=desk.example.com",
		"ingress.gateway.tlsSecret=desk", "ingress.console.host=staff.example.com",
	}, ",")
	text := output(a.T, template(a.T, values(trialProject()), set))
	if text != output(a.T, template(a.T, values(trialProject()), set)) {
		a.Error("two runs differ, so Argo CD would never be in sync")
	}
	output(a.T, a.kubectl("", "create", "namespace", a.namespace))
	output(a.T, a.kubectl("", "label", "namespace", a.namespace, "pod-security.kubernetes.io/warn=restricted"))
	output(a.T, a.kubectl(text, "apply", "--server-side", "--dry-run=server", "--validate=strict",
		"--warnings-as-errors", "-f", "-"))

	all := parse(text)
	if len(all.of("Secret")) > 0 {
		a.Error("a Secret was rendered")
	}
	const buffering = `metadata.annotations.nginx\.ingress\.kubernetes\.io/proxy-buffering`
	wants := map[string]string{
		"Deployment gateway spec.replicas":                           "",
		"Deployment caller spec.replicas":                            "",
		"Deployment router spec.replicas":                            "0",
		"Deployment caller spec.template.spec.containers.0.args.4":   "--concurrency=64",
		"ScaledObject router kind":                                   "",
		"ScaledObject caller spec.triggers.0.metadata.lagThreshold":  "32",
		"ScaledObject memory spec.maxReplicaCount":                   "8",
		"HorizontalPodAutoscaler gateway spec.minReplicas":           "2",
		"Ingress gateway " + buffering:                               "off",
		"NetworkPolicy ingress-console spec.ingress.0.ports.0.port":  "8081",
		`Job apply-1 metadata.annotations.argocd\.argoproj\.io/hook`: "Sync",
	}
	for _, place := range slices.Sorted(maps.Keys(wants)) {
		words := strings.Fields(place)
		if got := all.find(words[0], words[1]).Get(words[2]).String(); got != wants[place] {
			a.Errorf("%s is %q, want %q", place, got, wants[place])
		}
	}
}
