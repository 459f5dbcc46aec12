package staff

import (
	"maps"
	"slices"
)

const BodyBytes = bodyBytes

var OpenAPI, Landing = openAPI, landing

func Routes() []string { return slices.Sorted(maps.Keys(new(Server).endpoints())) }
