package staff

import (
	"context"
	"net/http"
	"time"
	_ "time/tzdata" // The container's image has no zones.
)

// zoneCookie is set by assets/frame.js. It is no secret, and all consoles on a host share it.
const zoneCookie = "sluice-zone"

type zoneKey struct{}

// inViewersZone returns the request with its browser's time zone, if it names one that is known.
func inViewersZone(r *http.Request) *http.Request {
	cookie, err := r.Cookie(zoneCookie)
	if err != nil || cookie.Value == "Local" {
		return r
	}
	zone, err := time.LoadLocation(cookie.Value)
	if err != nil {
		return r
	}
	return r.WithContext(context.WithValue(r.Context(), zoneKey{}, zone))
}

// zoneOf returns the zone in which a request's dates are read and its times shown. The API's is UTC.
func zoneOf(r *http.Request) *time.Location {
	if zone, ok := r.Context().Value(zoneKey{}).(*time.Location); ok {
		return zone
	}
	return time.UTC
}

// startOfDay returns the first moment of a date in a zone.
func startOfDay(date time.Time, zone *time.Location) time.Time {
	start := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
	if start.Day() != date.Day() {
		// The clocks skip this midnight, and the day begins when they do.
		_, start = start.ZoneBounds()
	}
	return start
}
