package staff

import (
	"maps"
	"slices"
)

const BodyBytes = bodyBytes

var OpenAPI, Changes = openAPI, changes

func Routes() []string { return slices.Sorted(maps.Keys(new(Server).endpoints())) }
