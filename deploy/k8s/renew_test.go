//go:build unix

package k8s_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

// sluice runs 'sluice k8s' on the namespace's Secrets.
func (a api) sluice(args ...string) *exec.Cmd {
	cmd := self("sluice", nil, append([]string{"k8s"}, args...)...)
	cmd.Stdin = strings.NewReader(output(a.T, a.kubectl("", "get", "secrets", "-o", "json")))
	return cmd
}

// change is the runbook's function of that name.
func (a api) change(args ...string) *cluster {
	a.Helper()
	output(a.T, a.kubectl(output(a.T, a.sluice(args...)), "apply", "--server-side", "--force-conflicts", "-f", "-"))
	return &cluster{objects: a.secrets()}
}

// takes reports whether servers with these Secrets would take the login that a user has in others.
func (c *cluster) takes(from *cluster, user string) bool {
	name := strings.ToUpper(strings.ReplaceAll(from.secret("nats-"+user, "NATS_USER"), "-", "_"))
	return bcrypt.CompareHashAndPassword([]byte(c.secret("nats-server", "SLUICE_"+name+"_HASH")),
		[]byte(from.secret("nats-"+user, "NATS_PASSWORD"))) == nil
}

// renews changes the passwords and the certificate of Secrets that Helm has made.
func (a api) renews() {
	old := &cluster{objects: a.secrets()}
	a.change("renew", "passwords")
	both := a.change("renew", "certificate")
	a.refuses(a.sluice("renew", "passwords"), "is not finished")
	a.refuses(a.sluice("renew", "certificate"), "is waiting already")
	done := a.change("renew", "finish")
	if !both.takes(old, "caller") || !both.takes(done, "caller") || done.takes(old, "caller") ||
		!done.takes(both, "caller") {
		a.Error("the old password should be valid beside the new one until the change is finished, and no longer")
	}
	last := a.change("renew", "finish")
	was, now := old.secret("nats-tls", "tls.crt"), last.secret("nats-tls", "tls.crt")
	if both.secret("nats-tls", "tls.crt") != was || done.secret("nats-tls", "tls.crt") != now || was == now {
		a.Error("the servers should get the new certificate when the change is finished")
	}
	for want, c := range map[int]*cluster{1: last, 2: done} {
		if got := strings.Count(c.secret("nats-tls", "ca.crt"), "BEGIN"); got != want {
			a.Errorf("%d authorities are trusted, want %d", got, want)
		}
	}
	checkNames(a.T, append(a.get("configmaps"), last.objects...), a.namespace)
}

// addsMissing completes Secrets that are like the last release's.
func (a api) addsMissing() {
	var earlier []any
	for _, o := range newSecrets(a.T, "--namespace="+a.namespace) {
		// The applications' login has been moved to their namespace.
		if slices.Contains([]string{"vault", "nats-key", "nats-tls", "nats-all", "nats-application"}, nameOf(o)) {
			continue
		}
		secret := o.Value().(map[string]any)
		for key := range o.Get("stringData").Map() {
			if strings.HasSuffix(key, "_B_HASH") || key == "SLUICE_ALL_HASH" {
				delete(secret["stringData"].(map[string]any), key)
			}
		}
		earlier = append(earlier, secret)
	}
	list := must(json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": earlier}))
	output(a.T, a.kubectl(string(list), "create", "-f", "-"))
	before := a.secrets()
	a.refuses(a.sluice("renew", "passwords"), "secrets --missing")
	after := a.change("secrets", "--missing")
	for _, o := range before {
		for key, value := range o.Get("stringData").Map() {
			if after.secret(nameOf(o), key) != value.Str {
				a.Errorf("%s in %s has changed", key, nameOf(o))
			}
		}
	}
	for _, want := range newSecrets(a.T) {
		const shape = "[immutable,stringData.@keys]|@ugly"
		got := after.find("Secret", nameOf(want)).Get(shape).Raw
		if got != want.Get(shape).Raw && nameOf(want) != "nats-application" {
			a.Errorf("%s is %s, and in a new install %s", nameOf(want), got, want.Get(shape))
		}
	}
	if again := output(a.T, a.sluice("secrets", "--missing")); strings.Contains(again, "Secret") {
		a.Error("a second run has more to change")
	}
	output(a.T, a.kubectl("", "delete", "secret", "nats-key"))
	a.refuses(a.sluice("secrets", "--missing"), "the Secret nats-key is gone")
}
