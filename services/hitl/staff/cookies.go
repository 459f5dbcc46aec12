package staff

import (
	"net/http"
	"strings"
	"time"
)

func (v *visit) secure() bool { return strings.HasPrefix(v.origin, "https:") }

// cookieName holds the orchestrator, since consoles on two ports of a host share cookies.
func (v *visit) cookieName(what string) string {
	name := "sluice-" + v.project.Orchestrator.ID + "-" + what
	if v.secure() {
		// No neighbouring host can set a cookie of such a name.
		return "__Host-" + name
	}
	return name
}

func (v *visit) cookie(what string) string {
	c, err := v.Cookie(v.cookieName(what))
	if err != nil {
		return ""
	}
	return c.Value
}

func (v *visit) setCookie(what, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: v.cookieName(what), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		// Lax, so that a link from the webhook's channel opens logged in.
		HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode,
	})
}
