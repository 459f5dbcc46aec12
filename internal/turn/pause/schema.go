package pause

import "github.com/tidwall/gjson"

// A Schema is the JSON Schema of a call's arguments, read as an edit is checked against it. Each method returns
// the parts of it that speak of one place, with all that they refer to or are combined of.
type Schema struct{ check shapeCheck }

// SchemaOf takes JSON, which may be empty.
func SchemaOf(source []byte) Schema { return Schema{shapeCheck{gjson.ParseBytes(source)}} }

// Top is for the arguments as a whole.
func (s Schema) Top() []gjson.Result { return s.check.branches(nil, s.check.root) }

// Member is for a name in an object that has those schemas.
func (s Schema) Member(object []gjson.Result, name string) []gjson.Result {
	return s.check.declared(object, name)
}

// Item is for a position in a list that has those schemas.
func (s Schema) Item(list []gjson.Result, at int) (declared []gjson.Result) {
	for _, schema := range list {
		item := schema.Get("items")
		if prefix := schema.Get("prefixItems").Array(); at < len(prefix) {
			item = prefix[at]
		}
		declared = s.check.branches(declared, item)
	}
	return declared
}
